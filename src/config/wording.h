#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Pieces of messages.
namespace proxyd::config {

// With each control character as a space or a question mark, so that it cannot drive a terminal.
std::string printable(std::string_view text);
// In double quotes, printable, and cut short if it is long.
std::string quote(std::string_view text);
// "a, b or c"
std::string alternatives(const std::vector<std::string_view>& words);
// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates);
// Advice about a character in `text` that passes for a plain quote or space; empty if it has none.
std::string_view lookalike_advice(std::string_view text);

constexpr bool is_utf8_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

inline constexpr std::string_view kNoBreakSpace = "\u00A0";

}  // namespace proxyd::config
