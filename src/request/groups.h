#pragma once

#include <string_view>

#include "config/pattern.h"
#include "core/base/arena.h"

namespace proxyd::request {

// The groups of the regular expressions that a request has matched. A copy is a snapshot.
class Groups {
 public:
  // Takes the groups of `pattern`, if it is found in `subject`. They replace any earlier ones with the same
  // number or name. `subject` must last as long as `arena`.
  bool capture(const config::Pattern& pattern, std::string_view subject, Arena& arena);
  // The same, but $1 to $9 stay as they are.
  bool capture_names(const config::Pattern& pattern, std::string_view subject, Arena& arena);

  // Empty if no expression has set the group.
  std::string_view named(std::string_view name) const;

  config::Captures numbered;

 private:
  struct Named {
    std::string_view name;
    std::string_view value;
    const Named* earlier;
  };

  const Named* latest_ = nullptr;
};

}  // namespace proxyd::request
