#include "protocol/http/cache_control.h"

#include <algorithm>
#include <array>

namespace proxyd::http {
namespace {

using std::chrono::seconds;

template <class T>
using Directive = std::pair<std::string_view, T CacheControl::*>;

constexpr std::array<Directive<CacheControl::Seconds>, 4> kTimes{{
    {"max-age", &CacheControl::max_age},
    {"s-maxage", &CacheControl::s_maxage},
    {"stale-while-revalidate", &CacheControl::stale_while_revalidate},
    {"stale-if-error", &CacheControl::stale_if_error},
}};

constexpr std::array<Directive<bool>, 8> kFlags{{
    {"public", &CacheControl::is_public},
    {"private", &CacheControl::is_private},
    {"no-cache", &CacheControl::no_cache},
    {"no-store", &CacheControl::no_store},
    {"must-revalidate", &CacheControl::must_revalidate},
    {"proxy-revalidate", &CacheControl::proxy_revalidate},
    {"must-understand", &CacheControl::must_understand},
    {"only-if-cached", &CacheControl::only_if_cached},
}};

constexpr CharSet kKeyChars = CharSet::alphanumerics_and("_-.*");
constexpr CharSet kItemChars = CharSet::alphanumerics_and("!#$%&'*+-.^_`|~:/=");

// Null if no directive has this name.
template <class T, size_t Size>
T CacheControl::*member_named(const std::array<Directive<T>, Size>& directives, std::string_view name) {
  for (const auto& [known, member] : directives) {
    if (equals_ignoring_case(name, known)) return member;
  }
  return nullptr;
}

std::optional<seconds> parse_delta(std::string_view text) {
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return {};
  const auto longest = static_cast<uint64_t>(kLongestDelta.count());
  return seconds(std::min(parse_decimal(text).value_or(longest), longest));
}

// The length of the quoted string that starts the text, or 0 if there is none or it does not end.
size_t quoted_size(std::string_view text) {
  if (!text.starts_with('"')) return 0;
  for (size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return i + 1;
  }
  return 0;
}

std::string_view take(std::string_view& text, size_t size) {
  const std::string_view front = text.substr(0, size);
  text.remove_prefix(front.size());
  return front;
}

bool take_char(std::string_view& text, char wanted) {
  return text.starts_with(wanted) && !take(text, 1).empty();
}

std::string_view unquote(std::string_view value) {
  return quoted_size(value) != 0 ? value.substr(1, quoted_size(value) - 2) : value;
}

// A quoted string or a bare word. It is empty if there is neither.
std::string_view take_value(std::string_view& text, const CharSet& word) {
  return take(text, text.starts_with('"') ? quoted_size(text) : word.span(text));
}

// `private` and `no-cache` may name fields, and then apply to those alone.
void set_flag(CacheControl& control, bool CacheControl::*flag, std::string_view value, Arena& arena) {
  const std::string_view names = trim(unquote(value));
  if (!names.empty() && (flag == &CacheControl::is_private || flag == &CacheControl::no_cache)) {
    // A second list would be joined to the first, and a thousand would be joined a thousand times.
    constexpr size_t kLongestList = 512;
    if (control.unshared_fields.size() < kLongestList) {
      control.unshared_fields = arena.join({control.unshared_fields, ",", names});
      return;
    }
  }
  control.*flag = true;
}

// The three functions below follow RFC 8941, section 4.2. Each returns empty or false on malformed text.
std::string_view take_key(std::string_view& text) {
  const std::string_view key = take(text, kKeyChars.span(text));
  return !key.empty() && (key[0] == '*' || (to_lower(key[0]) >= 'a' && to_lower(key[0]) <= 'z')) ? key : "";
}

std::string_view take_item(std::string_view& text) {
  if (text.starts_with("?0") || text.starts_with("?1")) return take(text, 2);
  if (text.starts_with('(')) return text.find(')') != kNowhere ? take(text, text.find(')') + 1) : "";
  return take_value(text, kItemChars);
}

bool skip_parameters(std::string_view& text) {
  while (take_char(text, ';')) {
    text = trim(text);
    if (take_key(text).empty() || (take_char(text, '=') && take_item(text).empty())) return false;
  }
  return true;
}

}  // namespace

// Applications separate directives with semicolons and spaces too, so any text between two is skipped.
CacheControl CacheControl::parse(std::string_view list, Arena& arena) {
  CacheControl control;
  while (!list.empty()) {
    const std::string_view name = take(list, kTokenChars.span(list));
    if (name.empty()) {
      take(list, std::max<size_t>(quoted_size(list), 1));
      continue;
    }
    const std::string_view value = take_char(list, '=') ? take_value(list, kTokenChars) : "";
    if (const auto time = member_named(kTimes, name)) {
      const seconds given = parse_delta(unquote(value)).value_or(seconds(0));
      control.*time = std::min(given, (control.*time).value_or(given));
    } else if (const auto flag = member_named(kFlags, name)) {
      set_flag(control, flag, value, arena);
    }
  }
  return control;
}

// Names in upper case are malformed, yet are accepted, since ignoring a `No-Store` would do more harm.
std::optional<CacheControl> CacheControl::parse_targeted(std::string_view dictionary, Arena& arena) {
  CacheControl control;
  do {
    dictionary = trim(dictionary);
    const std::string_view key = take_key(dictionary);
    const std::string_view value = take_char(dictionary, '=') ? take_item(dictionary) : "?1";
    if (key.empty() || value.empty() || !skip_parameters(dictionary)) return {};
    if (const auto time = member_named(kTimes, key)) {
      control.*time = parse_delta(value);
      if (!(control.*time)) return {};
    } else if (const auto flag = member_named(kFlags, key); flag != nullptr && value != "?0") {
      set_flag(control, flag, value == "?1" ? "" : value, arena);
    }
    dictionary = trim(dictionary);
  } while (take_char(dictionary, ','));
  return dictionary.empty() ? std::optional(control) : std::nullopt;
}

seconds parse_age(std::string_view field) { return parse_delta(take_member(field)).value_or(seconds(0)); }

}  // namespace proxyd::http
