#include "request/groups.h"

#include "core/base/text.h"

namespace proxyd::request {
namespace {

// Text that is safe as a whole may be a URL, whose pieces are safe only in the part that they came from.
Variable::Content content_of_piece(std::string_view piece, std::string_view whole,
                                   Variable::Content content) {
  if (content != Variable::Content::safe || piece.empty()) return content;
  return whole.find('?') < static_cast<size_t>(piece.data() - whole.data()) ? Variable::Content::query_value
                                                                            : Variable::Content::target_piece;
}

}  // namespace

// The names are copied, because a log may read them after the config has been freed.
bool Groups::capture(const config::Pattern& pattern, std::string_view subject, Variable::Content content,
                     Arena& arena) {
  if (!pattern.search(subject, numbered)) return false;
  for (size_t index = 0; index < pattern.capture_count(); ++index)
    numbered_contents_[index] = content_of_piece(numbered[index], subject, content);
  for (const auto& [name, number] : pattern.named_groups()) {
    if (static_cast<size_t>(number) <= numbered.size())
      latest_ = &arena.make<Named>(
          Named{arena.copy(name), numbered[number - 1], numbered_contents_[number - 1], latest_});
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
  if (group.size() == 1 && is_digit(group.front())) return numbered_contents_[group.front() - '1'];
  const Named* found = find(group);
  return found != nullptr ? found->content : Variable::Content::decoded_path;
}

}  // namespace proxyd::request
