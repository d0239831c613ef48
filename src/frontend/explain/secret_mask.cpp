#include "frontend/explain/secret_mask.h"

#include <algorithm>

#include "config/environment.h"
#include "config/secrets.h"
#include "core/base/text.h"
#include "request/targets.h"

namespace proxyd::frontend {
namespace {

constexpr std::string_view kHidden = "(hidden)";
// A shorter value, such as a count of workers, is replaced only where it is the whole text.
constexpr size_t kShortestSecretInText = 4;

// The default in ${env:NAME:-default} may be the secret.
std::string without_defaults(std::string_view written) {
  std::string shown;
  while (!written.empty()) {
    const std::string_view piece = written.substr(0, std::max<size_t>(config::reference_size(written), 1));
    const size_t mark = piece.find(":-");
    shown += mark == kNowhere ? std::string(piece) : concat(piece.substr(0, mark), '}');
    written.remove_prefix(piece.size());
  }
  return shown;
}

std::string as_template_gives_it(std::string value) {
  for (size_t at = value.find("$$"); at != kNowhere; at = value.find("$$", at + 1)) value.erase(at, 1);
  return value;
}

}  // namespace

SecretMask::SecretMask(const config::Origins& origins) {
  for (const auto& [value, written] : origins.environment_values) {
    if (value.empty()) continue;
    const std::string reference = without_defaults(written);
    whole_.emplace(trim(value), reference);
    parts_.emplace(concat('"', value, '"'), reference);  // as in a condition's reason
    if (value.size() < kShortestSecretInText) continue;
    const std::string expanded = as_template_gives_it(value);
    Arena arena;
    parts_.emplace(value, reference);
    parts_.emplace(expanded, reference);
    parts_.emplace(request::encode_for_target(expanded, arena), reference);
  }
}

// Only the original text is searched, since a reference may itself hold a value.
std::string SecretMask::text(std::string_view text) const {
  if (const auto found = whole_.find(text); found != whole_.end() && !text.empty()) return found->second;
  // Of two forms found at one place, the longer comes later.
  std::map<size_t, const References::value_type*> found;
  for (const auto& part : parts_) {
    for (size_t at = text.find(part.first); at != kNowhere;
         at = text.find(part.first, at + part.first.size()))
      found[at] = &part;
  }
  std::string shown;
  size_t done = 0;
  for (const auto& [at, part] : found) {
    const size_t end = at + part->first.size();
    if (end <= done) continue;
    shown += concat(text.substr(done, std::max(at, done) - done), part->second);
    done = end;
  }
  return shown.append(text.substr(done));
}

std::string SecretMask::url(std::string_view url, std::string_view typed_target) const {
  const std::string masked = text(url);
  std::string_view rest = masked;
  std::string shown;
  for (size_t mark = rest.find('?'); mark != kNowhere; mark = rest.find('&')) {
    shown += rest.substr(0, mark + 1);
    rest.remove_prefix(mark + 1);
    const std::string_view argument = rest.substr(0, rest.find('&'));
    std::string_view value = argument;
    const std::string_view name = take_until(value, '=');
    if (!config::suggests_credential(name) || config::has_only_references(value) ||
        typed_target.find(value) != kNowhere)
      continue;
    shown += concat(name, '=', kHidden);
    rest.remove_prefix(argument.size());
  }
  return shown.append(rest);
}

std::string SecretMask::field(std::string_view name, std::string_view value,
                              std::string_view typed_target) const {
  std::string shown = url(value, typed_target);
  const bool is_harmless = value == "true" || value == typed_target || config::has_only_references(shown);
  return is_harmless || !config::is_credential(name, value) ? shown : std::string(kHidden);
}

}  // namespace proxyd::frontend
