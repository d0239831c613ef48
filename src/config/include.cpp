#include "config/include.h"

#include <glob.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "config/address.h"
#include "config/file.h"
#include "config/wording.h"
#include "config/yaml.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr size_t kMostFiles = 20'000;

std::string escape_for_glob(std::string_view folder) {
  std::string escaped;
  for (const char c : folder)
    escaped.append(std::string_view("*?[\\").find(c) != std::string_view::npos ? "\\" : "") += c;
  return escaped;
}

// A pattern with no wildcard is returned as it is, so that a missing file is reported.
Result<std::set<std::string>> expand(const Node& node, const std::string& folder) {
  const std::string& pattern = node.text;
  if (pattern.find_first_of("*?[") == std::string::npos) return std::set{absolute_path(pattern, folder)};
  glob_t found{};
  const auto is_fatal = [](const char* /*path*/, int error) {
    return error == ENOENT || error == ENOTDIR ? 0 : 1;
  };
  const int outcome =
      glob(absolute_path(pattern, escape_for_glob(folder)).c_str(), GLOB_NOSORT, is_fatal, &found);
  std::set<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (outcome != 0 && outcome != GLOB_NOMATCH)
    return Error{concat("cannot list the files that match ", quote(node.as_written()))};
  return paths;
}

// Returns the name that messages use for a matched file. It reveals nothing from the environment.
std::string name_for(const std::string& path, const Node& pattern) {
  if (!pattern.is_from_environment()) return path;
  const size_t slash = pattern.written.rfind('/');
  const bool name_is_written =
      slash != std::string::npos && pattern.written.find('}', slash) == std::string::npos;
  return printable(name_is_written ? pattern.written.substr(0, slash) + path.substr(path.rfind('/'))
                                   : pattern.written);
}

size_t count_nodes(const Node& node) {
  size_t count = 1;
  for (const NodePtr& item : node.items) count += count_nodes(*item);
  for (const Entry& entry : node.entries) count += count_nodes(*entry.value);
  return count;
}

// Merges the routes, backends, jobs and certificates of included files into the main file's tree.
class Merger {
 public:
  Merger(Node& root, Report& report) : root_(root), report_(report), nodes_(count_nodes(root)) {
    for (const Entry& entry : root.entries) {
      if (entry.key == "backends" || entry.key == "jobs" || entry.key == "certificates") take(entry);
    }
  }

  // Returns false once the included files exceed a limit.
  bool include(const std::string& path, const Node& pattern) {
    if (!seen_.insert(path).second) return true;
    const std::string name = name_for(path, pattern);
    const Result<std::string> bytes = read_file(path, name);
    if (!bytes) report_.mistake(pattern.at, bytes.error().message, "include");
    if (bytes && (bytes_ += bytes->size()) <= kMaxFileBytes)
      take_file(parse_yaml(report_, report_.add_file(name, decode_text(*bytes))));
    if (seen_.size() <= kMostFiles && bytes_ <= kMaxFileBytes && nodes_ <= kMaxNodes) return true;
    report_.mistake(pattern.at,
                    concat("the included files pass ", kMostFiles, " files, ", kMaxFileBytes / kMiB,
                           " MiB or ", kMaxNodes, " values"),
                    "include");
    return false;
  }

  void finish() {
    for (const Entry& entry : root_.entries) {
      if (entry.key == "routes") take(entry);
    }
    if (!routes_.empty()) root_.set("routes", make_list(std::move(routes_), root_.at));
    root_.set("certificates", make_list(std::move(certificates_), root_.at));
    root_.set("backends", std::make_shared<Node>(std::move(backends_.map)));
    root_.set("jobs", std::make_shared<Node>(std::move(jobs_.map)));
  }

 private:
  struct Named {
    std::unordered_set<std::string> names;
    Node map{.kind = Node::Kind::map};
  };

  void take_file(const NodePtr& file) {
    if (!file || file->kind == Node::Kind::null) return;
    if (file->kind != Node::Kind::map)
      return report_.mistake(file->at, "an included file has keys such as `routes:`");
    nodes_ += count_nodes(*file);
    for (const Entry& entry : file->entries) take(entry);
  }

  void take(const Entry& entry) {
    if (entry.key == "routes") return append(routes_, entry.value);
    if (entry.key == "certificates") return append(certificates_, entry.value);
    if (entry.key == "backends") return add_named(backends_, entry);
    if (entry.key == "jobs") return add_named(jobs_, entry);
    if (entry.key.starts_with("x-")) return;
    report_.mistake(entry.at, concat("an included file cannot have ", quote(entry.key),
                                     ": only routes, backends, jobs and certificates"));
  }

  static void append(std::vector<NodePtr>& list, const NodePtr& node) {
    if (node->kind == Node::Kind::list) list.insert(list.end(), node->items.begin(), node->items.end());
    if (node->kind != Node::Kind::list && node->kind != Node::Kind::null) list.push_back(node);
  }

  void add_named(Named& named, const Entry& section) {
    const Node& node = *section.value;
    if (node.kind != Node::Kind::map && node.kind != Node::Kind::null)
      report_.mistake(node.at, "expected a map by name", section.key);
    for (const Entry& entry : node.entries) {
      if (named.names.insert(entry.key).second) {
        named.map.entries.push_back(entry);
      } else {
        report_.mistake(entry.at, concat(quote(entry.key), " is repeated: another file has that name"),
                        section.key);
      }
    }
  }

  Node& root_;
  Report& report_;
  size_t nodes_;
  size_t bytes_ = 0;
  std::unordered_set<std::string> seen_;
  std::vector<NodePtr> routes_;
  std::vector<NodePtr> certificates_;
  Named backends_;
  Named jobs_;
};

}  // namespace

void merge_includes(Node& root, const std::string& folder, Report& report) {
  const Node* patterns = root.find("include");
  if (patterns == nullptr) return;
  Merger merger(root, report);
  for (const Node* pattern : items_of(*patterns)) {
    if (pattern->kind != Node::Kind::scalar) continue;  // binding reports it
    const Result<std::set<std::string>> paths = expand(*pattern, folder);
    if (!paths) report.mistake(pattern->at, paths.error().message, "include");
    if (paths &&
        !std::ranges::all_of(*paths, [&](const std::string& path) { return merger.include(path, *pattern); }))
      break;
  }
  merger.finish();
}

}  // namespace proxyd::config
