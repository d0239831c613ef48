#include "config/lookalikes.h"

#include <algorithm>
#include <array>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kSmartQuote = "smart quotes are not quotes in YAML: type \" or ' instead";
constexpr std::string_view kOddSpace =
    "a no-break space, or another that is not ASCII, is not a space in YAML: type a plain one";
constexpr std::string_view kInvisible = "there is an invisible, zero-width character here: retype it";
constexpr std::string_view kFullWidth = "full-width characters are not ASCII: retype them";
constexpr std::string_view kLongDash = "a long dash is not a hyphen: type - instead";
constexpr std::string_view kNotUtf8 =
    "this is a no-break space, quote or dash of Windows-1252: retype it, and save the file as UTF-8";

// UTF-8 sorts as its code points do, so a range can be compared as bytes.
struct LookalikeRange {
  std::string_view first;
  std::string_view last;
  std::string_view advice;
};

// The joiners U+200C and U+200D are left out, since emoji and some scripts need them.
constexpr auto kLookalikes = std::to_array<LookalikeRange>({
    {kNoBreakSpace, kNoBreakSpace, kOddSpace},
    {"\u00AD", "\u00AD", kInvisible},
    {"\u2000", "\u200A", kOddSpace},
    {"\u200B", "\u200B", kInvisible},
    {"\xE2\x80\x8E", "\xE2\x80\x8F", kInvisible},  // direction marks, as bytes to avoid a compiler warning
    {"\u2010", "\u2015", kLongDash},
    {"\u2018", "\u201F", kSmartQuote},
    {"\u2028", "\xE2\x80\xAE", kInvisible},
    {"\u202F", "\u202F", kOddSpace},
    {"\u205F", "\u205F", kOddSpace},
    {"\u2060", "\xE2\x81\xA9", kInvisible},
    {"\u2212", "\u2212", kLongDash},
    {"\u3000", "\u3000", kOddSpace},
    {"\uFEFF", "\uFEFF", kInvisible},
    {"\uFF00", "\uFF7F", kFullWidth},
});

constexpr CharSet kKeyAndIndent = CharSet::alphanumerics_and("_-. \t");

std::string_view advice_at_start(std::string_view text) {
  if (text.empty() || static_cast<unsigned char>(text.front()) < 0x80) return {};
  for (const LookalikeRange& range : kLookalikes) {
    const std::string_view character = text.substr(0, range.first.size());
    if (character.size() == range.first.size() && range.first <= character && character <= range.last)
      return range.advice;
  }
  return {};
}

}  // namespace

std::string_view lookalike_advice(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (const std::string_view advice = advice_at_start(text); !advice.empty()) return advice;
  }
  return {};
}

std::string_view invisible_advice(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (advice_at_start(text) == kInvisible) return kInvisible;
  }
  return {};
}

bool opens_block_scalar(std::string_view line) {
  line = trim(line.substr(0, line.find(" #")));
  line = line.substr(0, line.find_last_not_of("+-123456789") + 1);
  return line.ends_with(" |") || line.ends_with(" >");
}

bool report_lookalike_syntax(Report& report, Position file) {
  bool found = false;
  size_t block_indent = kNowhere;
  Position at{.source = file.source};
  for (std::string_view rest = report.text_of(file); !rest.empty() && !report.full();) {
    ++at.line;
    const std::string_view line = take_until(rest, '\n');
    const size_t indent = line.find_first_not_of(' ');
    if (indent == kNowhere || (block_indent != kNowhere && indent > block_indent)) continue;
    block_indent = opens_block_scalar(line) ? line.find_first_not_of(" -") : kNowhere;
    // Only the text up to the start of the value is syntax.
    size_t end = kKeyAndIndent.span(line);
    if (line.substr(end).starts_with(':')) end = std::min(line.find_first_not_of(' ', end + 1), line.size());
    const bool is_stray_byte = end < line.size() && is_utf8_continuation(line[end]);
    const std::string_view advice = is_stray_byte ? kNotUtf8 : advice_at_start(line.substr(end));
    // precheck() lets a no-break space pass only where it does no harm, such as before a comment.
    if (advice.empty() || trim(line).starts_with(kNoBreakSpace)) continue;
    at.column = static_cast<uint32_t>(end + 1);
    report.mistake(at, std::string(advice));
    found = true;
  }
  return found;
}

}  // namespace proxyd::config
