#include "config/passwords.h"

#include <algorithm>

#include "config/environment.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kAfterScheme = "://";
constexpr std::string_view kDelimiters = " \t\"'";

void mask(std::string& text, size_t first, size_t end) {
  while (first < end) {
    const std::string_view rest = std::string_view(text).substr(first, end - first);
    const size_t reference = reference_size(rest);
    if (reference == 0) {
      text[first++] = '*';
      continue;
    }
    const size_t fallback = std::min(rest.find(":-"), reference);
    for (size_t at = fallback + 2; at + 1 < reference; ++at) text[first + at] = '*';
    first += reference;
  }
}

size_t end_of_word(std::string_view text, size_t from) {
  return std::min(text.find_first_of(kDelimiters, from), text.size());
}

// Without a scheme, user:password@host is a login, but a mail address is not.
size_t start_of_login(std::string_view text, size_t at_sign) {
  if (const size_t scheme = text.find(kAfterScheme); scheme < at_sign) return scheme + kAfterScheme.size();
  const size_t word = text.find_last_of(kDelimiters, at_sign) + 1;
  return text.find(':', word) < at_sign ? word : at_sign;
}

// Masks a password that looks like a port, as in redis://user:password with the host missing or on the next
// line.
void mask_password_in_port(std::string& text, std::string_view lower, size_t scheme) {
  const size_t host = lower.find(kAfterScheme, scheme) + kAfterScheme.size();
  const size_t end = end_of_word(lower, host);
  size_t colon = host;
  while (colon < end && lower[colon] != ':' && lower[colon] != '[')
    colon += std::max<size_t>(reference_size(lower.substr(colon)), 1);
  if (colon >= end || lower[colon] == '[') return;
  const std::string_view port =
      lower.substr(colon + 1, lower.find_first_of("/?,}] \t\"'", colon) - colon - 1);
  if (colon == host || !std::ranges::all_of(port, is_digit)) mask(text, colon + 1, end);
}

// A path has a dot or starts with a slash, and a name seldom has both letter cases and a digit.
bool looks_like_mac_key(std::string_view word) {
  constexpr size_t kShortestKey = 20;
  if (word.size() < kShortestKey || word.starts_with('/') || word.find('.') != kNowhere) return false;
  return std::ranges::all_of(word, [](char c) { return hex_value(c) >= 0; }) ||
         (word != lowercase(word) && word != uppercase(word) && std::ranges::any_of(word, is_digit));
}

// Report::conceal() hides `acme.eab`, but only once the file parses. This finds what looks like its key,
// after a name that authorities use for it.
void mask_mac_keys(std::string& text, std::string_view lower) {
  constexpr CharSet kWordCharacters = CharSet::alphanumerics_and("-_+/=.");
  size_t start = std::min({lower.find("key"), lower.find("hmac"), lower.find("eab"), text.size()});
  for (; start < text.size(); ++start) {
    const size_t size = kWordCharacters.span(std::string_view(text).substr(start));
    if (looks_like_mac_key(std::string_view(text).substr(start, size))) mask(text, start, start + size);
    start += size;
  }
}

}  // namespace

std::string hide_passwords(std::string_view text) {
  std::string hidden(text);
  const std::string lower = lowercase(text);
  // A password in a Sentinel URL's query may hold any character, and its name may be misspelt.
  const size_t sentinel_query = std::min(lower.find('?', lower.find("+sentinel")), lower.find("?sentinel"));
  if (const size_t equals = text.find('=', sentinel_query); equals != kNowhere)
    mask(hidden, equals + 1, text.size());
  const size_t at_sign = text.rfind('@');
  if (at_sign != kNowhere) mask(hidden, start_of_login(text, at_sign), at_sign);
  const size_t after_login = at_sign != kNowhere ? at_sign : 0;
  for (const std::string_view scheme : {"redis://", "rediss://", "+sentinel://"}) {
    if (const size_t found = lower.find(scheme, after_login); found != kNowhere)
      mask_password_in_port(hidden, lower, found);
  }
  // Some Redis clients take the password in the query.
  constexpr std::string_view kParameter = "password=";
  if (const size_t found = lower.find(kParameter); found != kNowhere)
    mask(hidden, found + kParameter.size(), end_of_word(text, found));
  mask_mac_keys(hidden, lower);
  return hidden;
}

bool is_inside_login(std::string_view line, size_t offset) {
  if (offset >= line.size()) return false;
  const size_t word = line.find_last_of(kDelimiters, offset) + 1;
  return word < offset && line.substr(word, offset - word).find(kAfterScheme) != kNowhere &&
         line.find('@', offset) < end_of_word(line, offset);
}

}  // namespace proxyd::config
