#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace proxyd::config {

// The groups $1 to $9. A group that took no part in the match is empty.
using Captures = std::array<std::string_view, 9>;

// A regular expression over bytes, matched in linear time. Copies share the compiled form.
class Pattern {
 public:
  Pattern() = default;
  static Result<Pattern> compile(std::string_view text);
  // For text that starts with nginx's mark of an expression: ~, or ~* to ignore letter case.
  static Result<Pattern> compile_marked(std::string_view text);

  // Matches anywhere in `subject`, unless the pattern is anchored.
  bool is_found_in(std::string_view subject) const;
  // Also sets the first capture_count() of `captures`, if it matches.
  bool search(std::string_view subject, Captures& captures) const;
  size_t capture_count() const;
  // Each group that has a name, with its number.
  const std::map<std::string, int>& named_groups() const;
  std::string_view text() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace proxyd::config
