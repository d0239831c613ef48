#include "config/redactor.h"

#include <algorithm>

#include "config/address.h"
#include "config/environment.h"
#include "config/passwords.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr CharSet kWordCharacters = CharSet::alphanumerics_and("-_");

bool continues_name(char c) { return kWordCharacters.contains(c) || c == '.'; }

std::string shown(std::string_view written) { return printable(hide_passwords(written)); }

bool is_within(std::string_view path, std::string_view folder) {
  return concat(path, '/').starts_with(concat(folder, '/'));
}

}  // namespace

void Redactor::add(std::string spelling, std::string_view written) {
  if (!spelling.empty()) replacements_[std::move(spelling)] = {shown(written)};
}

void Redactor::add_quoted(std::string_view name, std::string_view written) {
  if (name.empty()) return;
  add(quote(name), quote(written));
  add(concat('\'', name, '\''), concat('\'', written, '\''));
}

void Redactor::add_path(const std::string& path, std::string_view written, std::string_view folder) {
  if (path.size() <= 1) return;
  add(path, written);
  const std::string written_start = absolute_path(written.substr(0, written.find(kReferenceOpening)), folder);
  for (size_t end = path.rfind('/'); end > 0; end = path.rfind('/', end - 1)) {
    const std::string ancestor = path.substr(0, end);
    if (is_within(written_start, ancestor) || is_within(folder, ancestor)) break;
    replacements_.emplace(ancestor, Replacement{concat("a folder on the way to ", shown(written)), true});
  }
}

std::string Redactor::redact(std::string_view message) const {
  if (replacements_.empty()) return std::string(message);
  std::string redacted;
  for (size_t at = 0; at < message.size();) {
    const std::string_view rest = message.substr(at);
    const auto* found = at > 0 && continues_name(message[at - 1]) ? nullptr : longest_at_start(rest);
    // A ${env:…} reference is copied whole, even if its default equals a value to replace.
    const size_t size = found != nullptr ? found->first.size() : std::max<size_t>(reference_size(rest), 1);
    redacted += found != nullptr ? std::string_view(found->second.text) : rest.substr(0, size);
    at += size;
  }
  return redacted;
}

const Redactor::Replacements::value_type* Redactor::longest_at_start(std::string_view text) const {
  const Replacements::value_type* longest = nullptr;
  for (size_t size = 1; size <= text.size(); ++size) {
    const auto next = replacements_.lower_bound(text.substr(0, size));
    if (next == replacements_.end() || !next->first.starts_with(text.substr(0, size))) break;
    const char after = size < text.size() ? text[size] : ' ';
    if (next->first.size() > size || kWordCharacters.contains(after)) continue;
    if (!next->second.is_ancestor || (after != '/' && after != '.')) longest = &*next;
  }
  return longest;
}

}  // namespace proxyd::config
