#include "request/groups.h"

#include "core/base/text.h"

namespace proxyd::request {

// The names are copied, because a log may read them after the config has been freed.
bool Groups::capture(const config::Pattern& pattern, std::string_view subject, Arena& arena) {
  if (!pattern.search(subject, numbered)) return false;
  for (const auto& [name, number] : pattern.named_groups()) {
    if (static_cast<size_t>(number) <= numbered.size())
      latest_ = &arena.make<Named>(Named{arena.copy(name), numbered[number - 1], latest_});
  }
  return true;
}

bool Groups::capture_names(const config::Pattern& pattern, std::string_view subject, Arena& arena) {
  const config::Captures kept = numbered;
  const bool is_found = capture(pattern, subject, arena);
  numbered = kept;
  return is_found;
}

std::string_view Groups::named(std::string_view name) const {
  for (const Named* group = latest_; group != nullptr; group = group->earlier) {
    if (equals_ignoring_case(group->name, name)) return group->value;
  }
  return {};
}

}  // namespace proxyd::request
