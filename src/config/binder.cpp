#include "config/binder.h"

#include <algorithm>
#include <cerrno>

#include "config/expander.h"
#include "config/file.h"
#include "config/lookalikes.h"
#include "config/other_proxies.h"
#include "config/passwords.h"
#include "config/wording.h"
#include "config/yaml.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

using Kind = Node::Kind;

constexpr size_t kMaxAttachedBytes = 256 * kMiB;

std::string describe(const Node& node) {
  if (node.kind == Kind::scalar) return quote(node.as_written());
  if (node.kind == Kind::list) return "a list";
  return node.kind == Kind::map ? "a map" : "no value";
}

// Gathers every section that has a key called `name`.
void find_homes(const Section& section, const std::string& path, std::string_view name,
                std::vector<std::string>& homes) {
  for (const Key& key : section.keys) {
    if (key.name == name) homes.push_back(path.empty() ? "at the top level" : concat("under ", path));
    if (!key.shape.section) continue;
    find_homes(*key.shape.section, concat(path, path.empty() ? "" : ".", key.name, key.shape.step), name,
               homes);
  }
}

}  // namespace

Default::Default(const char* yaml) : words(concat('`', yaml, '`')) {
  Report report;
  const NodePtr parsed = parse_yaml(report, report.add_file("default", yaml));
  PROXYD_CHECK(!report.failed());
  // Its position would point into the file being loaded.
  Node node = *parsed;
  node.at = {};
  value = std::make_shared<Node>(std::move(node));
}

void Binder::bind(const Section& section, const Node& node, void* object) {
  if (context_.expander != nullptr) context_.expander->begin_section(section, node);
  const bool is_shorthand = !section.shorthand.empty() && node.kind != Kind::map;
  const NodePtr in_full = is_shorthand ? make_map(section.shorthand, std::make_shared<Node>(node)) : nullptr;
  bind_keys(section, is_shorthand ? *in_full : node, object);
  if (context_.expander != nullptr) context_.expander->end_section();
}

void Binder::bind_keys(const Section& section, const Node& node, void* object) {
  if (!expect_map(node)) return;
  const std::vector<std::string_view> misspelt = report_unknown_keys(section, node);
  for (const Key& key : section.keys) {
    const Node* given = node.find(key.name);
    if (const Node* value = given != nullptr ? given : key.fallback.value.get()) {
      const Scope scope(*this, key.name);
      key.read(*this, *value, object);
      if (context_.expander != nullptr) context_.expander->add_key(key, *value, given == nullptr);
    } else if (key.fallback.is_required && std::ranges::count(misspelt, key.name) == 0) {
      mistake(node.at, concat("the key ", quote(key.name), " is missing"));
    }
  }
}

void Binder::mistake(Position at, std::string_view cause) {
  if (context_.expander != nullptr) context_.expander->note_complaint(at, cause);
  report_.mistake(at, redactor().redact(cause), path());
}

void Binder::warn(Position at, std::string_view cause) {
  if (context_.expander != nullptr) context_.expander->note_complaint(at, cause);
  report_.warn(at, redactor().redact(cause), path());
}

bool Binder::expect_scalar(const Node& node, std::string_view wanted) {
  if (node.kind == Kind::scalar) return true;
  mistake(node.at, node.kind == Kind::faulty ? node.text
                                             : concat("expected ", wanted, ", but found ", describe(node)));
  return false;
}

bool Binder::expect_map(const Node& node) {
  if (node.kind == Kind::map || node.kind == Kind::null) return true;
  if (node.kind == Kind::scalar) {
    refuse(node, "is a single value, where keys are expected: each is written `key: value`, with the space");
  } else {
    mistake(node.at, node.kind == Kind::faulty ? node.text : "expected keys, but found a list");
  }
  return false;
}

void Binder::refuse(const Node& scalar, std::string_view why) {
  if (context_.expander != nullptr) context_.expander->note_complaint(scalar.at, why);
  std::string advice(lookalike_advice(scalar.text));
  if (advice.empty() && !scalar.is_from_environment()) advice = advice_on_value(path(), scalar.text);
  const size_t echo = start_of_echo(why);
  // A hint may name what another key took from the environment.
  const std::string hint = scalar.is_from_environment() ? "" : redactor().redact(why.substr(echo));
  report_.mistake(
      scalar.at,
      concat(quote(scalar.as_written()), ' ', why.substr(0, echo), hint, advice.empty() ? "" : "; ", advice),
      path());
}

void Binder::attach(Attachment& file, Position at, IfMissing if_missing) {
  if (const auto known = context_.attachments.find(file.path); known != context_.attachments.end()) {
    file.contents = known->second;
    return;
  }
  Result<std::string> bytes =
      context_.reads_files ? read_file(file.path) : Error{concat(file.path, " is missing"), ENOENT};
  if (!bytes && bytes.error().code == ENOENT && if_missing == IfMissing::warn)
    return warn(at, bytes.error().message);
  if (!bytes) return mistake(at, bytes.error().message);
  if (bytes->size() > kMaxFileBytes || (attached_bytes_ += bytes->size()) > kMaxAttachedBytes) {
    return mistake(at, concat(file.path, " is too large: a config may name ", kMaxFileBytes / kMiB,
                              " MiB in one file, and ", kMaxAttachedBytes / kMiB, " MiB in all"));
  }
  file.contents = context_.attachments[file.path] = std::make_shared<const std::string>(std::move(*bytes));
}

std::string Binder::path() const {
  std::string text;
  for (const std::string_view name : path_)
    text += concat(text.empty() ? "" : ".", printable(hide_passwords(name).substr(0, 100)));
  return text;
}

std::vector<std::string_view> Binder::report_unknown_keys(const Section& section, const Node& map) {
  std::vector<std::string_view> meant;
  for (const Entry& entry : map.entries) {
    if (has_enough_mistakes()) break;
    if (std::ranges::find(section.keys, entry.key, &Key::name) != section.keys.end()) continue;
    mistake(entry.at,
            concat("unknown key ", quote(entry.key), "; ", advise_on_key(section, entry.key, meant)));
  }
  return meant;
}

std::string Binder::advise_on_key(const Section& section, std::string_view name,
                                  std::vector<std::string_view>& meant) const {
  std::vector<std::string_view> names;
  for (const Key& key : section.keys) names.push_back(key.name);
  const std::optional<std::string_view> guess = nearest(name, names);
  if (guess) meant.push_back(*guess);
  if (const std::string_view advice = lookalike_advice(name); !advice.empty()) return std::string(advice);
  if (std::ranges::any_of(name, is_utf8_continuation))
    return "it has a character that is not ASCII, though it may look so: retype it";

  if (name == "access_log" && &section == &root_)
    return "write `log.access` for the file, or `access_log` in a route for that route's requests";

  std::vector<std::string> homes;
  find_homes(root_, {}, name, homes);
  // Under a backend, `server` is more likely a slip for `servers` than nginx's block.
  const bool is_singular = guess == concat(name, 's');
  if (std::string advice = advice_on_directive(name); homes.empty() && !is_singular && !advice.empty())
    return advice;
  const std::string question = guess ? concat("did you mean ", quote(*guess), '?') : "";
  if (homes.empty()) return guess ? question : concat("expected ", alternatives(names));
  return concat("it belongs ", alternatives({homes.begin(), homes.end()}), guess ? ", or " : "", question);
}

}  // namespace proxyd::config
