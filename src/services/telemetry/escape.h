#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace proxyd::telemetry {

// Stands for the part of a text that a log leaves out.
inline constexpr std::string_view kCut = "...";

enum class Escape : uint8_t {
  controls,  // control characters, as \xNN
  quoted,    // those, quotes, backslashes and all that is not ASCII, as nginx does
};

// Appends at most `most` bytes, ending in kCut if the text had to be cut.
void append_escaped(std::string& out, std::string_view text, Escape escape, size_t most);
// The same for the inside of a JSON string. A byte that is not part of valid UTF-8 becomes U+FFFD.
void append_json_text(std::string& out, std::string_view text, size_t most);

}  // namespace proxyd::telemetry
