#pragma once

#include <array>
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

  // Matches anywhere in `subject`, unless the pattern is anchored.
  bool search(std::string_view subject, Captures& captures) const;
  size_t capture_count() const;
  std::string_view text() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace proxyd::config
