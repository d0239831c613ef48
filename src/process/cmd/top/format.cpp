#include "process/cmd/top/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace proxyd::cmd::top {
namespace {

// Formats a value to about three significant digits, in the largest unit that fits.
std::string scaled(std::optional<double> known, double step, std::initializer_list<std::string_view> units) {
  if (!known) return "-";
  double value = *known;
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  const bool is_whole =
      value >= 99.95 || (unit == units.begin() && (value >= 10 || value == std::floor(value)));
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, is_whole ? 0 : 1).ptr;
  return std::string(text.cbegin(), end).append(*unit);
}

}  // namespace

std::string as_count(std::optional<double> value) { return scaled(value, 1000, {"", "k", "M", "G", "T"}); }

std::string as_rate(std::optional<double> per_second) {
  return scaled(per_second, 1000, {"/s", "k/s", "M/s"});
}

std::string as_percent(std::optional<double> percent) { return scaled(percent, 1000, {"%"}); }

std::string as_bytes(std::optional<double> bytes) {
  return scaled(bytes, 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string as_byte_rate(std::optional<double> per_second) {
  return per_second ? as_bytes(per_second) + "/s" : "-";
}

std::string as_time(std::optional<double> seconds) {
  if (!seconds) return "-";
  return *seconds == 0 ? "0" : scaled(std::round(*seconds * 1e6), 1000, {" us", " ms", " s"});
}

double peak_of(const Series& series, size_t width) {
  double peak = 0;
  for (size_t index = series.size() - std::min(width, series.size()); index < series.size(); ++index)
    peak = std::fmax(peak, series[index]);
  return peak;
}

std::string sparkline(const Series& series, size_t width, double ceiling, Alphabet alphabet) {
  using Levels = std::array<std::string_view, 8>;
  constexpr Levels kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr Levels kMarks{"_", ".", ":", "-", "=", "+", "*", "#"};
  constexpr double kHighest = kBlocks.size() - 1;
  const Levels& levels = alphabet == Alphabet::unicode ? kBlocks : kMarks;
  const size_t shown = std::min(width, series.size());
  std::string line(width - shown, ' ');
  for (size_t index = series.size() - shown; index < series.size(); ++index) {
    const double value = series[index];
    // The lowest level is kept for zero, so that a lone error shows.
    const double height = value > 0 ? std::ceil(std::min(value / ceiling, 1.0) * kHighest) : 0;
    line += std::isnan(value) ? " " : levels[static_cast<size_t>(height)];
  }
  return line;
}

}  // namespace proxyd::cmd::top
