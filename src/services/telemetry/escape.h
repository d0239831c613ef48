#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace proxyd::telemetry {

// Marks where a log has truncated a text.
inline constexpr std::string_view kCut = "...";

enum class Escape : uint8_t {
  controls,  // control characters, as \xNN
  quoted,    // also quotes, backslashes and non-ASCII bytes, as nginx does
};

// Appends at most `max_size` bytes, ending in kCut if the text had to be truncated.
void append_escaped(std::string& out, std::string_view text, Escape escape, size_t max_size);
// Like append_escaped(), for the inside of a JSON string. A byte that is not valid UTF-8 becomes U+FFFD.
void append_json_text(std::string& out, std::string_view text, size_t max_size);

}  // namespace proxyd::telemetry
