#include "protocol/http/path_variants.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/text.h"

namespace proxyd::http {
namespace {

// Features of a path that make some server read it differently.
constexpr unsigned kSemicolon = 1;
constexpr unsigned kBackslash = 2;
constexpr unsigned kFinalSpace = 4;
constexpr unsigned kFinalNewline = 8;
constexpr unsigned kEscapedSlash = 16;
constexpr unsigned kLatin1Letter = 32;

constexpr std::string_view kSlashEscape = "%2f";

enum class Step : uint8_t {
  none,
  decode,
  decode_segments,
  latin1_to_utf8,
  drop_parameters,
  cut_at_semicolon,
  backslashes_to_slashes,
  trim,
  drop_last
};

// The steps that produce one variant, and the features that a path needs for them to apply.
struct Recipe {
  unsigned needs = 0;
  std::array<Step, 3> steps{};
};

// The order of the steps decides where a parameter ends: at an escaped slash, at a backslash, or at neither.
constexpr auto kRecipes = std::to_array<Recipe>({
    {kSemicolon, {Step::drop_parameters, Step::decode}},
    {kSemicolon, {Step::decode, Step::drop_parameters}},
    {kSemicolon, {Step::cut_at_semicolon, Step::decode, Step::backslashes_to_slashes}},
    {kBackslash, {Step::decode, Step::backslashes_to_slashes}},
    {kSemicolon | kBackslash, {Step::drop_parameters, Step::decode, Step::backslashes_to_slashes}},
    {kSemicolon | kBackslash, {Step::backslashes_to_slashes, Step::drop_parameters, Step::decode}},
    {kSemicolon | kBackslash, {Step::decode, Step::backslashes_to_slashes, Step::drop_parameters}},
    {kFinalSpace, {Step::trim, Step::decode, Step::backslashes_to_slashes}},
    // Starlette ends each route's expression with $, which in Python also matches before a final newline.
    {kFinalNewline, {Step::decode, Step::drop_last}},
    // Express splits a path before it decodes, so one parameter of a route can hold an escaped slash.
    {kEscapedSlash, {Step::decode_segments}},
    // gunicorn takes each unescaped byte for a letter of Latin-1, and hands the application its UTF-8.
    {kLatin1Letter, {Step::latin1_to_utf8, Step::decode}},
});

struct CaseFold {
  std::string_view letter;
  char ascii = 0;
};

// The Kelvin sign, the long s, the dotless i and the dotted capital I.
constexpr auto kCaseFolds =
    std::to_array<CaseFold>({{"\u212A", 'k'}, {"\u017F", 's'}, {"\u0131", 'i'}, {"\u0130", 'i'}});

std::string_view view_of(std::span<const char> text) { return {text.data(), text.size()}; }

// Latin-1's letters are 0xC0 and above. In UTF-8, each such byte is followed by one from 0x80 to 0xBF.
bool has_latin1_letter(std::string_view text) {
  bool after_letter = false;
  for (const unsigned char byte : text) {
    if (after_letter && (byte & 0xC0U) != 0x80) return true;
    after_letter = byte >= 0xC0;
  }
  return after_letter;
}

// The steps below work in place, and return the new size.
size_t decode(std::span<char> path) {
  size_t size = 0;
  for (std::string_view rest = view_of(path); !rest.empty();) path[size++] = take_decoded(rest);
  return size;
}

size_t decode_segments(std::span<char> path) {
  size_t size = 0;
  for (std::string_view rest = view_of(path); !rest.empty();) {
    const bool is_escaped = rest.front() == '%';
    const char c = take_decoded(rest);
    if (is_escaped && c == '/') {
      size += kSlashEscape.copy(&path[size], kSlashEscape.size());
    } else {
      path[size++] = c;
    }
  }
  return size;
}

// The buffer must have room for twice the size of `path`.
size_t latin1_to_utf8(std::span<char> path) {
  const size_t size = path.size() + std::ranges::count_if(path, [](unsigned char c) { return c >= 0x80; });
  char* out = path.data() + size;
  for (size_t index = path.size(); index-- > 0;) {
    const auto byte = static_cast<unsigned char>(path[index]);
    *--out = static_cast<char>(byte < 0x80 ? byte : byte & 0xBFU);
    if (byte >= 0x80) *--out = static_cast<char>(0xC0U | (byte >> 6U));
  }
  return size;
}

size_t drop_parameters(std::span<char> path) {
  size_t size = 0;
  bool in_parameter = false;
  for (const char c : path) {
    in_parameter = c == ';' || (in_parameter && c != '/');
    if (!in_parameter) path[size++] = c;
  }
  return size;
}

// A dropped parameter can leave an empty segment or a dot. Two dots are refused by normalize_target().
size_t drop_empty_segments(std::span<char> path) {
  size_t size = 0;
  const auto after_dot = [&] { return view_of(path.first(size)).ends_with("/."); };
  for (const char c : path) {
    if (c == '/' && after_dot()) --size;
    if (c != '/' || size == 0 || path[size - 1] != '/') path[size++] = c;
  }
  return after_dot() ? size - 1 : size;
}

size_t take_step(Step step, std::span<char> path) {
  switch (step) {
    case Step::decode: return decode(path);
    case Step::decode_segments: return decode_segments(path);
    case Step::latin1_to_utf8: return latin1_to_utf8(path);
    case Step::drop_parameters: return drop_parameters(path);
    case Step::cut_at_semicolon: return std::min(view_of(path).find(';'), path.size());
    case Step::trim: return view_of(path).find_last_not_of(kLatin1Spaces) + 1;
    case Step::drop_last: return path.size() - 1;
    case Step::backslashes_to_slashes: std::ranges::replace(path, '\\', '/'); return path.size();
    default: return path.size();
  }
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

std::string_view fold_into_ascii(std::string_view text, char* out) {
  size_t size = 0;
  while (!text.empty()) {
    const auto is_next = [text](const CaseFold& fold) { return text.starts_with(fold.letter); };
    const auto fold =
        is_ascii(text.substr(0, 1)) ? kCaseFolds.end() : std::ranges::find_if(kCaseFolds, is_next);
    out[size++] = fold != kCaseFolds.end() ? fold->ascii : text.front();
    text.remove_prefix(fold != kCaseFolds.end() ? fold->letter.size() : 1);
  }
  return {out, size};
}

std::string_view fold_case(std::string_view text, char* out) {
  const std::string_view folded = fold_into_ascii(text, out);
  std::ranges::transform(folded, out, to_lower);
  return folded;
}

PathVariants::PathVariants(const Target& target, Arena& arena)
    : sent_(target.forwarded.substr(0, target.forwarded.find('?'))) {
  if (target.path.find(';') != std::string_view::npos) quirks_ |= kSemicolon;
  if (target.path.find('\\') != std::string_view::npos) quirks_ |= kBackslash;
  if (target.path.ends_with('\n')) quirks_ |= kFinalNewline;
  // After another non-ASCII byte, such a space is the last byte of a UTF-8 character.
  const size_t last = sent_.find_last_not_of(kLatin1Spaces);
  if (last + 1 < sent_.size() && is_ascii(sent_.substr(last, 1))) quirks_ |= kFinalSpace;
  if (sent_.find("%2f") != std::string_view::npos || sent_.find("%2F") != std::string_view::npos)
    quirks_ |= kEscapedSlash;
  if (has_latin1_letter(sent_)) quirks_ |= kLatin1Letter;
  if (quirks_ != 0) room_ = arena.allocate(longest(target));
}

std::optional<std::string_view> PathVariants::next() {
  while (quirks_ != 0 && position_ < kRecipes.size()) {
    const Recipe& recipe = kRecipes[position_++];
    if ((quirks_ & recipe.needs) != recipe.needs) continue;
    size_t size = sent_.copy(room_, sent_.size());
    for (const Step step : recipe.steps) size = take_step(step, {room_, size});
    return std::string_view(room_, drop_empty_segments({room_, size}));
  }
  return std::nullopt;
}

}  // namespace proxyd::http
