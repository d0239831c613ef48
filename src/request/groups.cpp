#include "request/groups.h"

#include "core/base/text.h"

namespace proxyd::request {

// The names are copied, because a log may read them after the config has been freed.
bool Groups::capture(const config::Pattern& pattern, std::string_view subject, Variable::Content content,
                     Arena& arena) {
  if (!pattern.search(subject, numbered)) return false;
  numbered_content_ = content;
  for (const auto& [name, number] : pattern.named_groups()) {
    if (static_cast<size_t>(number) <= numbered.size())
      latest_ = &arena.make<Named>(Named{arena.copy(name), numbered[number - 1], content, latest_});
  }
  return true;
}

bool Groups::capture_names(const config::Pattern& pattern, std::string_view subject,
                           Variable::Content content, Arena& arena) {
  Groups changed = *this;
  const bool is_found = changed.capture(pattern, subject, content, arena);
  latest_ = changed.latest_;
  return is_found;
}

const Groups::Named* Groups::find(std::string_view name) const {
  const Named* group = latest_;
  while (group != nullptr && !equals_ignoring_case(group->name, name)) group = group->earlier;
  return group;
}

std::string_view Groups::named(std::string_view name) const {
  const Named* group = find(name);
  return group != nullptr ? group->value : "";
}

Variable::Content Groups::content_of(std::string_view group) const {
  const Named* found = is_digit(group.front()) ? nullptr : find(group);
  return found != nullptr ? found->content : numbered_content_;
}

}  // namespace proxyd::request
