#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "process/cmd/top/figures.h"
#include "process/cmd/top/history.h"

namespace proxyd::cmd::top {

enum class Tone : uint8_t { plain, faint, strong, heading, chart, warning, alarm };

struct Span {
  std::string text;
  Tone tone = Tone::plain;
};
using Line = std::vector<Span>;

struct Canvas {
  size_t columns = 0;
  size_t rows = 0;
  Alphabet alphabet{};
};

// What the screen should show. Whatever overflows the canvas matters least. `trouble` says why the figures
// are stale, if they are.
std::vector<Line> lay_out(const History& history, std::string_view trouble, const Canvas& canvas);

}  // namespace proxyd::cmd::top
