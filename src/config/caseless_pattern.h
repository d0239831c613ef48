#pragma once

#include <memory>
#include <string_view>

namespace proxyd::config {

// A regular expression that ignores letter case, in UTF-8 too. Copies share the compiled form.
class CaselessPattern {
 public:
  // `text` is a Pattern's source. If ignoring case makes it too large for RE2, it matches everything.
  explicit CaselessPattern(std::string_view text);
  // Matches text that starts with `literal`, followed by a match of the expression `rest`.
  static CaselessPattern starting_with(std::string_view literal, std::string_view rest);

  bool is_found_in(std::string_view subject) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace proxyd::config
