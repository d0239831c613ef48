#include "protocol/http/target.h"

#include <algorithm>

#include "core/base/text.h"
#include "protocol/http/path_variants.h"

namespace proxyd::http {
namespace {

constexpr CharSet kNameChars = CharSet::alphanumerics_and("-._~!$&'()*+;=");
// The characters of an IPv6 literal, which may have a zone, as in [fe80::1%25br-lan].
constexpr CharSet kLiteralChars = CharSet::alphanumerics_and(":.%-_");

bool is_plain(std::string_view path) {
  char previous = 0;
  for (const char c : path) {
    if (c == '%' || c == '\\' || (previous == '/' && (c == '/' || c == '.'))) return false;
    previous = c;
  }
  return true;
}

// 1 for ".", 2 for "..", with any dot spelt %2e; otherwise 0.
int count_dots(std::string_view segment) {
  int dots = 0;
  for (; !segment.empty() && dots < 2; ++dots) {
    if (segment.front() != '.' && !starts_with_ignoring_case(segment, "%2e")) return 0;
    segment.remove_prefix(segment.front() == '.' ? 1 : 3);
  }
  return segment.empty() ? dots : 0;
}

// RFC 3986, section 5.2.4. `out` has room for `path`.
size_t remove_dot_segments(std::string_view path, char* out) {
  size_t size = 0;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));  // with the slash before it
    path.remove_prefix(segment.size());
    const int dots = count_dots(segment.substr(1));
    if (dots == 0) size += segment.copy(out + size, segment.size());
    if (dots == 2 && size > 0) size = std::string_view(out, size).rfind('/');
    if (dots > 0 && path.empty()) out[size++] = '/';
  }
  return size;
}

std::string_view decode_and_merge(std::string_view path, Arena& arena) {
  char* const out = arena.allocate(path.size());
  size_t size = 0;
  while (!path.empty()) {
    const char c = take_decoded(path);
    if (c != '/' || size == 0 || out[size - 1] != '/') out[size++] = c;
  }
  return {out, size};
}

// Backslashes separate too, because URL parsers that follow browsers read them as slashes.
bool has_dot_segment(std::string_view path) {
  while (!path.empty()) {
    const size_t end = std::min(path.find_first_of("/\\"), path.size());
    const std::string_view segment = path.substr(0, end);
    // Servlet containers drop what follows a semicolon, and some parsers trim spaces or a newline.
    const std::string_view trimmed = segment.substr(0, segment.find_last_not_of(kLatin1Spaces) + 1);
    if (segment == "." || trimmed == ".." || segment == "..\n" || segment.starts_with("..;")) return true;
    path.remove_prefix(std::min(end + 1, path.size()));
  }
  return false;
}

}  // namespace

std::optional<Target> normalize_target(std::string_view target, Arena& arena) {
  const std::string_view path = target.substr(0, target.find('?'));
  if (is_plain(path)) return Target{target, path};
  const std::string_view query = target.substr(path.size());
  char* const resolved = arena.allocate(target.size());
  const size_t path_size = remove_dot_segments(path, resolved);
  query.copy(resolved + path_size, query.size());
  const std::string_view forwarded = merge_leading_slashes({resolved, path_size + query.size()}, arena);
  const std::string_view decoded =
      decode_and_merge(forwarded.substr(0, forwarded.size() - query.size()), arena);
  if (decoded.find('\0') != std::string_view::npos || has_dot_segment(decoded)) return std::nullopt;
  return Target{forwarded, decoded};
}

std::string_view merge_leading_slashes(std::string_view target, Arena& arena) {
  const size_t slashes = std::min(target.find_first_not_of("/\\"), target.size());
  if (slashes < 2) return target;
  return target[slashes - 1] == '/' ? target.substr(slashes - 1) : arena.join({"/", target.substr(slashes)});
}

char take_decoded(std::string_view& text) {
  const bool is_escape =
      text.size() >= 3 && text[0] == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0;
  const char c = is_escape ? static_cast<char>(hex_value(text[1]) * 16 + hex_value(text[2])) : text[0];
  text.remove_prefix(is_escape ? 3 : 1);
  return c;
}

std::string_view host_name(std::string_view authority, Arena& arena) {
  std::string_view host =
      authority.substr(0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':'));
  while (host.ends_with('.')) host.remove_suffix(1);
  if (std::ranges::all_of(host, [](char c) { return c == to_lower(c); })) return host;
  char* const lower = arena.allocate(host.size());
  std::ranges::transform(host, lower, to_lower);
  return {lower, host.size()};
}

bool is_valid_target(std::string_view target, std::string_view method) {
  if (target == "*") return method == "OPTIONS";
  return target.starts_with('/') &&
         std::ranges::none_of(target, [](unsigned char c) { return c <= ' ' || c == '#' || c == 0x7f; });
}

bool is_valid_authority(std::string_view authority) {
  size_t host_size = kNameChars.span(authority);
  if (authority.starts_with('[')) {
    const size_t literal_size = kLiteralChars.span(authority.substr(1));
    if (literal_size == 0 || !authority.substr(1 + literal_size).starts_with(']')) return false;
    // Go strips the brackets from any host, so a name in brackets could bypass that name's routes.
    if (authority.find(':') > literal_size) return false;
    host_size = literal_size + 2;
  }
  const std::string_view port = authority.substr(host_size);
  return host_size > 0 &&
         (port.empty() || (port.front() == ':' && std::ranges::all_of(port.substr(1), is_digit)));
}

}  // namespace proxyd::http
