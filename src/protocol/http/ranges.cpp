#include "protocol/http/ranges.h"

#include <algorithm>
#include <limits>

#include "protocol/http/fields.h"

namespace proxyd::http {
namespace {

constexpr uint64_t kBeyondAnyEnd = std::numeric_limits<uint64_t>::max();

std::optional<uint64_t> parse_position(std::string_view text) {
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return {};
  return parse_decimal(text).value_or(kBeyondAnyEnd);
}

// The range has zero length if it is not satisfiable.
std::optional<ByteRange> parse_range(std::string_view text, uint64_t size) {
  if (text.find('-') == std::string_view::npos) return {};
  if (text.starts_with('-')) {
    const std::optional<uint64_t> suffix = parse_position(text.substr(1));
    // The end of an empty file is satisfiable, yet no Content-Range can describe it.
    if (!suffix || (size == 0 && *suffix > 0)) return {};
    const uint64_t length = std::min(*suffix, size);
    return ByteRange{size - length, length};
  }
  const std::optional<uint64_t> first = parse_position(take_until(text, '-'));
  const std::optional<uint64_t> last = text.empty() ? kBeyondAnyEnd : parse_position(text);
  if (!first || !last || *last < *first) return {};
  if (*first >= size) return ByteRange{};
  return ByteRange{*first, std::min(*last, size - 1) - *first + 1};
}

}  // namespace

std::optional<std::vector<ByteRange>> parse_ranges(std::string_view field, uint64_t size) {
  if (!equals_ignoring_case(take_until(field, '='), "bytes")) return {};
  std::vector<ByteRange> ranges;
  size_t count = 0;
  uint64_t total = 0;
  for (std::string_view member = take_member(field); !member.empty(); member = take_member(field)) {
    const std::optional<ByteRange> range = parse_range(member, size);
    if (!range || ++count > kMostRanges) return {};
    total += range->length;
    if (total > size) return {};
    if (range->length > 0) ranges.push_back(*range);
  }
  if (count == 0) return {};
  return ranges;
}

}  // namespace proxyd::http
