#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Pieces of messages.
namespace proxyd::config {

// With each control character as a space or a question mark, so that it cannot drive a terminal.
std::string printable(std::string_view text);
// In double quotes, printable, with no password, and cut short if it is long.
std::string quote(std::string_view text);
// The reason for refusing a value may end in an echo of that value: either this, which points at a piece of
// it, or "; did you mean ...". Nothing else in the reason may repeat the value.
std::string point_at(std::string_view piece);
// Where a reason's echo starts, or its size if it has none.
size_t start_of_echo(std::string_view reason);
// "a, b or c"
std::string alternatives(const std::vector<std::string_view>& words);
// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates);

inline constexpr std::string_view kEscapeAdvice =
    R"(in double quotes, YAML reads a backslash as an escape: use single quotes, as in '\.php$')";

constexpr bool is_utf8_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

}  // namespace proxyd::config
