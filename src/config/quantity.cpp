#include "config/quantity.h"

#include <algorithm>
#include <span>
#include <utility>

#include "config/lookalikes.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

using Wide = unsigned __int128;

struct Unit {
  std::string_view spellings;  // separated by spaces; the first is the one written out
  uint64_t factor;
};

constexpr uint64_t kSecond = 1'000'000'000;

// Each table runs from the largest unit to the smallest.
constexpr std::array kTimeUnits{
    Unit{"w week weeks", kSecond * 3600 * 24 * 7},
    Unit{"d day days", kSecond * 3600 * 24},
    Unit{"h hr hrs hour hours", kSecond * 3600},
    Unit{"m min mins minute minutes", kSecond * 60},
    Unit{"s sec secs second seconds", kSecond},
    Unit{"ms msec msecs millisecond milliseconds", kSecond / 1000},
    Unit{"us usec microsecond microseconds", kSecond / 1'000'000},
    Unit{"ns nanosecond nanoseconds", 1},
};
constexpr std::array kSizeUnits{
    Unit{"TiB t ti tebibyte tebibytes", uint64_t{1024} * kGiB},
    Unit{"TB terabyte terabytes", 1'000'000'000'000},
    Unit{"GiB g gi gibibyte gibibytes", kGiB},
    Unit{"GB gigabyte gigabytes", 1'000'000'000},
    Unit{"MiB m mi mebibyte mebibytes", kMiB},
    Unit{"MB megabyte megabytes", 1'000'000},
    Unit{"KiB k ki kibibyte kibibytes", kKiB},
    Unit{"KB kilobyte kilobytes", 1000},
    Unit{"B byte bytes", 1},
};

// A decimal number, kept exact as `digits / scale`, and the word after it.
struct Term {
  Wide digits = 0;
  Wide scale = 1;
  std::string_view unit;

  Wide times(uint64_t factor) const { return digits * factor / scale; }
};

void skip_spaces(std::string_view& rest) {
  for (size_t before = 0; before != rest.size();) {
    before = rest.size();
    for (const std::string_view space :
         std::array<std::string_view, 5>{" ", "\t", kNoBreakSpace, "\u202F", "\u2009"}) {
      if (rest.starts_with(space)) rest.remove_prefix(space.size());
    }
  }
}

// Past kCeiling a number is too large in any unit, so it stops growing rather than wrap.
std::optional<Term> take_term(std::string_view& rest) {
  constexpr Wide kCeiling = Wide{1} << 72U;
  constexpr Wide kFinestScale = 1'000'000'000;
  Term term;
  bool has_digit = false;
  bool in_fraction = false;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.front() == '.' && !std::exchange(in_fraction, true)) continue;
    if (!is_digit(rest.front())) break;
    has_digit = true;
    if (term.digits > kCeiling || term.scale == kFinestScale) continue;
    term.digits = term.digits * 10 + static_cast<unsigned>(rest.front() - '0');
    if (in_fraction) term.scale *= 10;
  }
  if (!has_digit) return std::nullopt;
  skip_spaces(rest);
  term.unit = rest.substr(0, rest.find_first_of("0123456789. "));
  rest.remove_prefix(term.unit.size());
  skip_spaces(rest);
  return term;
}

std::optional<uint64_t> factor_of(std::string_view word, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    for (std::string_view rest = unit.spellings; !rest.empty();) {
      if (equals_ignoring_case(take_until(rest, ' '), word)) return unit.factor;
    }
  }
  return std::nullopt;
}

Error malformed(std::string_view text, std::string_view expected) {
  if (text.find(',') != std::string_view::npos) {
    return {"has a comma, which is ambiguous: write a fraction as 1.5 and a thousand as 1000"};
  }
  return {concat(text.starts_with('-') ? "is negative, and so is not " : "is not ", expected)};
}

std::string format_in(uint64_t amount, std::span<const Unit> units) {
  if (amount == 0) return "0";
  const Unit& unit = *std::ranges::find_if(units, [amount](const Unit& u) { return amount % u.factor == 0; });
  return concat(amount / unit.factor, unit.spellings.substr(0, unit.spellings.find(' ')));
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  Wide total = 0;
  std::optional<uint64_t> previous;
  do {
    const std::optional<Term> term = take_term(rest);
    const bool is_bare = term && term->unit.empty() && rest.empty() && !previous;
    const std::optional<uint64_t> factor = is_bare ? kSecond : factor_of(term ? term->unit : "", kTimeUnits);
    if (!term || !factor || (previous && *factor >= *previous)) {
      return malformed(text, "a duration such as 250ms, 10s, 5m or 24h");
    }
    total += term->times(*factor);
    previous = factor;
  } while (!rest.empty());
  if (total >= static_cast<Wide>(kForever.count()))
    return Error{"is too long: a duration is under 100 years"};
  return Duration(static_cast<int64_t>(total));
}

Result<ByteSize> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::optional<Term> term = take_term(rest);
  const std::optional<uint64_t> factor = term && !term->unit.empty() ? factor_of(term->unit, kSizeUnits) : 1;
  if (!term || !factor || !rest.empty()) return malformed(text, "a size such as 512, 64KiB, 10MB or 10m");
  if (*factor == 1 && term->scale > 1) return Error{"is not a whole number of bytes"};
  const Wide bytes = term->times(*factor);
  if (bytes >= ByteSize::unlimited().bytes) return Error{"is too large: a size is under 4 EiB"};
  return ByteSize{static_cast<uint64_t>(bytes)};
}

std::string format_duration(Duration duration) { return format_in(duration.count(), kTimeUnits); }
std::string format_size(ByteSize size) { return format_in(size.bytes, kSizeUnits); }

}  // namespace proxyd::config
