#include "config/wording.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "config/passwords.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr size_t kLongestQuoted = 120;
constexpr size_t kLongestCompared = 48;
constexpr std::string_view kPointer = ", at ";

// Counts insertions, deletions, replacements and swaps of neighbours, ignoring letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  using Row = std::array<size_t, kLongestCompared + 1>;
  std::array<Row, 3> rows{};
  std::iota(rows[0].begin(), rows[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    Row& row = rows[i % 3];
    const Row& above = rows[(i + 2) % 3];
    const Row& two_above = rows[(i + 1) % 3];
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = above[j - 1] + (to_lower(a[i - 1]) == to_lower(b[j - 1]) ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return rows[a.size() % 3][b.size()];
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown(text);
  for (char& c : shown) {
    if (is_control(c)) c = c == '\t' || c == '\n' ? ' ' : '?';
  }
  return shown;
}

std::string quote(std::string_view text) {
  size_t size = std::min(text.size(), kLongestQuoted);
  while (size > 0 && size < text.size() && is_utf8_continuation(text[size])) --size;
  return concat('"', printable(hide_passwords(text).substr(0, size)), size < text.size() ? "...\"" : "\"");
}

std::string point_at(std::string_view piece) { return concat(kPointer, quote(piece)); }

size_t start_of_echo(std::string_view reason) {
  return std::min({reason.find(concat(kPointer, '"')), reason.find("; did you mean"), reason.size()});
}

std::string alternatives(const std::vector<std::string_view>& words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 == words.size() ? " or " : ", ";
    text += words[i];
  }
  return text;
}

std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates) {
  std::optional<std::string_view> best;
  size_t to_beat = std::max<size_t>(1, (word.size() + 1) / 3) + 1;
  for (const std::string_view candidate : candidates) {
    const size_t longer = std::max(word.size(), candidate.size());
    const size_t shorter = std::min(word.size(), candidate.size());
    if (longer > kLongestCompared || longer - shorter >= to_beat) continue;
    if (const size_t distance = edit_distance(word, candidate); distance < to_beat) {
      best = candidate;
      to_beat = distance;
    }
  }
  if (best || word.size() < 4) return best;
  // Falls back to prefixes, such as "listen" for "listeners", or "max_body_size" for "max_body".
  for (const std::string_view candidate : candidates) {
    if (candidate.starts_with(word) || (candidate.size() >= 4 && word.starts_with(candidate)))
      return candidate;
  }
  return std::nullopt;
}

}  // namespace proxyd::config
