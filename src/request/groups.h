#pragma once

#include <array>
#include <string_view>

#include "config/pattern.h"
#include "core/base/arena.h"
#include "request/variables.h"

namespace proxyd::request {

// The groups of the regular expressions that a request has matched. A copy is a snapshot.
class Groups {
 public:
  // Takes the groups of `pattern`, if it is found in `subject`. They replace any earlier ones with the same
  // number or name. `subject` must last as long as `arena`, and `content` says what it may hold.
  bool capture(const config::Pattern& pattern, std::string_view subject, Variable::Content content,
               Arena& arena);
  // The same, but $1 to $9 stay as they are.
  bool capture_names(const config::Pattern& pattern, std::string_view subject, Variable::Content content,
                     Arena& arena);

  // Empty if no expression has set the group.
  std::string_view named(std::string_view name) const;

  // `group` is a digit or a name.
  Variable::Content content_of(std::string_view group) const;

  config::Captures numbered;

 private:
  struct Named {
    std::string_view name;
    std::string_view value;
    Variable::Content content;
    const Named* earlier;
  };

  const Named* find(std::string_view name) const;

  const Named* latest_ = nullptr;
  // An expression with few groups leaves the later ones of an earlier expression in place.
  std::array<Variable::Content, std::tuple_size_v<config::Captures>> numbered_contents_{};
};

}  // namespace proxyd::request
