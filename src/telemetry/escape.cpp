#include "telemetry/escape.h"

#include <algorithm>

namespace proxyd::telemetry {
namespace {

constexpr std::string_view kCut = "...";
constexpr size_t kEscapeSize = 4;

bool needs_escape(unsigned char c, Escape escape) {
  return c < ' ' || c == 0x7f || (escape == Escape::quoted && (c > 0x7f || c == '"' || c == '\\'));
}

}  // namespace

void append_escaped(std::string& out, std::string_view text, Escape escape, size_t most) {
  const size_t end = out.size() + most - kCut.size();
  while (!text.empty() && out.size() < end) {
    const std::string_view fits = text.substr(0, end - out.size());
    const size_t plain =
        std::ranges::find_if(fits, [&](char c) { return needs_escape(c, escape); }) - fits.begin();
    out += fits.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty() || out.size() + kEscapeSize > end) break;
    constexpr std::string_view kHex = "0123456789ABCDEF";
    const auto c = static_cast<unsigned char>(text.front());
    out.append("\\x").append({kHex[c / 16], kHex[c % 16]});
    text.remove_prefix(1);
  }
  if (!text.empty()) out += kCut;
}

}  // namespace proxyd::telemetry
