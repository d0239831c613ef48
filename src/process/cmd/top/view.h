#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "process/cmd/top/format.h"
#include "process/cmd/top/history.h"

namespace proxyd::cmd::top {

enum class Style : uint8_t { plain, faint, strong, heading, chart, warning, alarm };

struct Span {
  std::string text;
  Style style = Style::plain;
};
using Line = std::vector<Span>;

struct Canvas {
  size_t columns = 0;
  size_t rows = 0;
  Alphabet alphabet{};
};

// Returns the screen's lines, the most important first, since the canvas may cut off the rest. `stale_reason`
// is empty unless the metrics are out of date.
std::vector<Line> lay_out(const History& history, std::string_view stale_reason, const Canvas& canvas);

}  // namespace proxyd::cmd::top
