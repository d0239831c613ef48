#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Helpers for building error messages.
namespace proxyd::config {

// Replaces each control character with a space or a question mark, so that the text cannot control a
// terminal.
std::string printable(std::string_view text);
// Puts text in double quotes. It masks passwords, replaces control characters and truncates long text.
std::string quote(std::string_view text);
// Returns `, at "PIECE"`, to end the reason for refusing a value. A reason may quote the value only in that
// suffix or in "; did you mean ...", so that the quote can be cut off when the value is a secret.
std::string point_at(std::string_view piece);
// Returns where such a suffix starts in `reason`, or the size of `reason` if it has none.
size_t start_of_echo(std::string_view reason);
// Joins words as "a, b or c".
std::string alternatives(const std::vector<std::string_view>& words);
// Returns the candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates);

inline constexpr std::string_view kEscapeAdvice =
    R"(in double quotes, YAML reads a backslash as an escape: use single quotes, as in '\.php$')";

constexpr bool is_utf8_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

}  // namespace proxyd::config
