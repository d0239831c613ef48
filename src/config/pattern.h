#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace proxyd::config {

// $1 to $9. One that took no part in the match is empty.
using Captures = std::array<std::string_view, 9>;

// A regular expression over bytes, matched in linear time. Copies share it.
class Pattern {
 public:
  Pattern() = default;
  static Result<Pattern> compile(std::string_view text);

  // Anywhere in `subject`, unless anchored.
  bool search(std::string_view subject, Captures& captures) const;
  size_t capture_count() const;
  std::string_view text() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace proxyd::config
