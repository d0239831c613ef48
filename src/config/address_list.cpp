#include "config/address_list.h"

#include <map>
#include <set>

#include "config/file.h"
#include "config/types.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kAddressFilePrefix = "file:";
constexpr std::string_view kAddressEntry = "an IP address, a CIDR range, `loopback` or `private`";

// In Binder::state(). It holds the addresses in each file, and in each group of files that one list names.
struct AddressFiles {
  std::map<std::set<std::string>, os::AddressSet> by_paths;
};

// Some published lists start their comments with a semicolon. One that touches an address may be meant to
// separate it from the next, so it starts no comment.
std::string_view without_address_comment(std::string_view line) {
  for (size_t at = 0; at < line.size(); ++at) {
    const bool starts_word = at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t';
    if (line[at] == '#' || (line[at] == ';' && starts_word)) return line.substr(0, at);
  }
  return line;
}

// Parses the file unless an earlier list has named it, and returns its path. That is empty after a mistake
// in the item.
std::string load_address_file(Binder& binder, const Node& item) {
  Node named = item;
  named.text = trim(trim(item.text).substr(kAddressFilePrefix.size()));
  if (starts_with_ignoring_case(named.written, kAddressFilePrefix))
    named.written.erase(0, kAddressFilePrefix.size());
  if (named.text.empty()) {
    binder.refuse(item, "has no path");
    return {};
  }
  Attachment file;
  attachment().read(binder, named, file);
  if (!file.contents) return {};
  const auto [entry, is_new] = binder.state().edit<AddressFiles>().by_paths.try_emplace({file.path});
  if (!is_new) return file.path;
  if (Result<os::AddressSet> parsed = parse_address_file(file.bytes())) {
    entry->second = std::move(*parsed);
  } else {
    binder.mistake(item.at, concat(file.path, ':', parsed.error().message));
  }
  return file.path;
}

// The files are merged, so that a request costs one search however many there are.
const os::AddressSet& addresses_in_files(Binder& binder, const std::set<std::string>& paths) {
  auto& by_paths = binder.state().edit<AddressFiles>().by_paths;
  const auto [entry, is_new] = by_paths.try_emplace(paths);
  if (is_new) {
    os::AddressSet::Builder all;
    for (const std::string& path : paths) all.add(by_paths.at({path}));
    entry->second = std::move(all).build();
  }
  return entry->second;
}

}  // namespace

Result<os::AddressSet> parse_address_file(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  os::AddressSet::Builder addresses;
  std::string_view rest = text;
  for (size_t number = 1; !rest.empty(); ++number) {
    const std::string_view entry = trim(without_address_comment(take_until(rest, '\n')));
    if (entry.empty() || addresses.add(entry)) continue;
    const bool has_several = entry.find_first_of(" \t,;") != std::string_view::npos;
    return Error{concat(number, ": ", quote(entry), " is not ", kAddressEntry,
                        has_several ? "; write one on each line, and nothing else but a # comment" : "")};
  }
  return std::move(addresses).build();
}

void read_address_list(Binder& binder, const Node& node, os::AddressSet& set) {
  os::AddressSet::Builder listed;
  std::set<std::string> paths;
  for (const Node* item : items_of(node)) {
    if (item->find("file") != nullptr) {
      binder.mistake(item->at, "a file is named as \"file:PATH\", in quotes and with no space");
    } else if (!binder.expect_scalar(*item, kAddressEntry)) {
      continue;
    } else if (starts_with_ignoring_case(trim(item->text), kAddressFilePrefix)) {
      if (std::string path = load_address_file(binder, *item); !path.empty()) paths.insert(std::move(path));
    } else if (!listed.add(trim(item->text))) {
      const bool seems_a_file = item->text.ends_with(".txt") && !item->is_from_environment();
      binder.refuse(*item,
                    concat("is not ", kAddressEntry, seems_a_file ? "; for a file, write file:PATH" : ""));
    }
  }
  set = os::AddressSet::join(std::move(listed).build(), addresses_in_files(binder, paths));
}

}  // namespace proxyd::config
