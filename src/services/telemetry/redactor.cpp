#include "services/telemetry/redactor.h"

#include <algorithm>
#include <cstring>

#include "core/base/text.h"
#include "services/telemetry/escape.h"

namespace proxyd::telemetry {
namespace {

constexpr size_t kMaxStatusPaths = 2 * config::kMostJobQueues;
// Half an ID is hidden too, since the rest of a truncated ID could be guessed.
constexpr size_t kMinHiddenRun = 16;
constexpr CharSet kAlphanumerics = CharSet::alphanumerics_and("");

static_assert(kShownIdDigits + kCut.size() <= kMinHiddenRun, "shortening must not lengthen");

// Removes and returns one character, decoding every layer of percent-encoding. A URL inside a query has two
// layers.
char take_unescaped(std::string_view& text) {
  char c = text.front();
  text.remove_prefix(1);
  while (c == '%' && text.size() >= 2 && hex_value(text[0]) >= 0 && hex_value(text[1]) >= 0) {
    c = static_cast<char>(hex_value(text[0]) * 16 + hex_value(text[1]));
    text.remove_prefix(2);
  }
  return c;
}

// A run of hexadecimal digits, and the character that ends it. The views hold the original, undecoded text.
struct Run {
  size_t digits = 0;
  std::string_view shown;
  std::string_view hidden;
  std::string_view end;

  bool is_long() const { return digits >= kMinHiddenRun; }
};

Run take_run(std::string_view& text) {
  const std::string_view all = text;
  size_t digits = 0;
  size_t shown = 0;
  size_t size = 0;
  while (!text.empty() && hex_value(take_unescaped(text)) >= 0) {
    size = all.size() - text.size();
    if (++digits <= kShownIdDigits) shown = size;
  }
  return {digits, all.substr(0, shown), all.substr(shown, size - shown),
          all.substr(size, all.size() - text.size() - size)};
}

bool has_long_run(std::string_view text) {
  for (size_t digits = 0; !text.empty();) {
    digits = hex_value(take_unescaped(text)) >= 0 ? digits + 1 : 0;
    if (digits == kMinHiddenRun) return true;
  }
  return false;
}

std::string_view unescape_in_lower_case(std::string_view text, Arena& arena) {
  char* const out = arena.allocate(text.size());
  size_t size = 0;
  while (!text.empty()) out[size++] = to_lower(take_unescaped(text));
  return {out, size};
}

// Returns the end of the first whole-word match of `word` at or after `start`, or kNowhere.
size_t end_of_word(std::string_view text, std::string_view word, size_t start) {
  for (size_t at = text.find(word, start); at != kNowhere; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    const bool begins = at == 0 || !kAlphanumerics.contains(text[at - 1]);
    if (begins && (end == text.size() || !kAlphanumerics.contains(text[end]))) return end;
  }
  return kNowhere;
}

// Any text may lie between the segments, which covers dot segments and doubled slashes.
bool has_segments(std::string_view text, std::string_view path) {
  size_t position = 0;
  while (!path.empty() && position != kNowhere) {
    const std::string_view segment = take_until(path, '/');
    if (!segment.empty()) position = end_of_word(text, segment, position);
  }
  return position != kNowhere;
}

// `rest` follows a URL's "://".
std::string_view leading_userinfo(std::string_view rest) {
  return rest.substr(0, rest.substr(0, rest.find_first_of("/?#")).rfind('@') + 1);
}

// `find` returns the first piece to remove from what is left of the text, or an empty string.
template <class Find>
std::string_view without_pieces(std::string_view text, Arena& arena, Find find) {
  std::string_view piece = find(text);
  if (piece.empty()) return text;
  char* const out = arena.allocate(text.size());
  size_t size = 0;
  for (; !piece.empty(); piece = find(text)) {
    const size_t before = piece.data() - text.data();
    size += text.copy(out + size, before);
    text.remove_prefix(before + piece.size());
  }
  return {out, size + text.copy(out + size, text.size())};
}

}  // namespace

std::string_view userinfo_of(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == kNowhere || slash == 0 || !text.substr(slash - 1).starts_with("://")) return text.substr(0, 0);
  return leading_userinfo(text.substr(slash + 2));
}

std::string_view without_userinfo(std::string_view text, Arena& arena) {
  const std::string_view userinfo = userinfo_of(text);
  if (userinfo.empty()) return text;
  const size_t start = userinfo.data() - text.data();
  return arena.join({text.substr(0, start), text.substr(start + userinfo.size())});
}

std::string_view without_any_userinfo(std::string_view text, Arena& arena) {
  if (text.find('@') == kNowhere) return text;
  return without_pieces(text, arena, [](std::string_view rest) {
    for (size_t at = rest.find("://"); at != kNowhere; at = rest.find("://", at + 1)) {
      if (const std::string_view found = leading_userinfo(rest.substr(at + 3)); !found.empty()) return found;
    }
    return std::string_view();
  });
}

// A client chooses both texts, so this uses memmem(), which takes linear time.
std::string_view without_text(std::string_view text, std::string_view secret, Arena& arena) {
  if (secret.empty() || text.empty()) return text;
  return without_pieces(text, arena, [secret](std::string_view rest) {
    const auto* found =
        static_cast<const char*>(memmem(rest.data(), rest.size(), secret.data(), secret.size()));
    return found != nullptr ? std::string_view(found, secret.size()) : std::string_view();
  });
}

std::string_view shorten_ids(std::string_view text, Arena& arena) {
  if (!has_long_run(text)) return text;
  char* const out = arena.allocate(text.size());
  size_t size = 0;
  while (!text.empty()) {
    const Run run = take_run(text);
    for (const std::string_view part : {run.shown, run.is_long() ? kCut : run.hidden, run.end})
      size += part.copy(out + size, part.size());
  }
  return {out, size};
}

void Redactor::learn_status_paths(const std::vector<config::JobQueue>& queues) {
  for (const config::JobQueue& queue : queues) {
    if (!queue.status_path) continue;
    InlineArena<256> arena;
    const std::string_view path = unescape_in_lower_case(*queue.status_path, arena);
    std::erase(status_paths_, path);
    if (status_paths_.size() == kMaxStatusPaths) status_paths_.erase(status_paths_.begin());
    status_paths_.emplace_back(path);
  }
}

bool Redactor::has_status_path(std::string_view text, Arena& arena) const {
  if (!has_long_run(text)) return false;
  const std::string_view plain = unescape_in_lower_case(text, arena);
  return std::ranges::any_of(status_paths_,
                             [plain](const std::string& path) { return has_segments(plain, path); });
}

}  // namespace proxyd::telemetry
