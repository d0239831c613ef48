#pragma once

#include <algorithm>
#include <string_view>

// Helpers for parsing the hosts file and resolv.conf.
namespace proxyd::dns {

// Removes and returns the next word, which is empty at the end of the line.
inline std::string_view take_word(std::string_view& rest) {
  constexpr std::string_view kSpaces = " \t\r";
  rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
  const std::string_view word = rest.substr(0, rest.find_first_of(kSpaces));
  rest.remove_prefix(word.size());
  return word;
}

inline std::string_view without_trailing_dot(std::string_view name) {
  return name.ends_with('.') ? name.substr(0, name.size() - 1) : name;
}

}  // namespace proxyd::dns
