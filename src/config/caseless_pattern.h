#pragma once

#include <memory>
#include <string_view>

namespace proxyd::config {

// A regular expression that ignores letter case, in UTF-8 too. Copies share it.
class CaselessPattern {
 public:
  // `text` is that of a Pattern. If it grows too large for RE2 with both cases, it matches all.
  explicit CaselessPattern(std::string_view text);
  // Matches just `literal`, and then what the expression `rest` matches.
  static CaselessPattern starting_with(std::string_view literal, std::string_view rest);

  bool is_found_in(std::string_view subject) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace proxyd::config
