#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "protocol/http/fields.h"

// The fields that govern caching: RFC 9111, RFC 5861 and RFC 9213.
namespace proxyd::http {

// Longer times are read as this one.
inline constexpr std::chrono::seconds kLongestDelta{int64_t{1} << 31};

// The directives that a shared cache acts on.
struct CacheControl {
  using Seconds = std::optional<std::chrono::seconds>;

  // Whatever is unclear is read in the way that reuses least: a malformed time is zero, and of two times the
  // shorter counts. Text is joined in `arena`.
  static CacheControl parse(std::string_view list, Arena& arena);
  // For CDN-Cache-Control. Returns nothing if it is empty or malformed, and must therefore be ignored.
  static std::optional<CacheControl> parse_targeted(std::string_view dictionary, Arena& arena);

  Seconds max_age;
  Seconds s_maxage;
  Seconds stale_while_revalidate;
  Seconds stale_if_error;
  std::string_view unshared_fields;  // the list of fields that `no-cache` and `private` name
  bool is_public = false;
  bool is_private = false;  // with no field names, like `no_cache`
  bool no_cache = false;
  bool no_store = false;
  bool must_revalidate = false;
  bool proxy_revalidate = false;
  bool must_understand = false;
  bool only_if_cached = false;
};

// The value of Age. It is zero if the field is absent or malformed.
std::chrono::seconds parse_age(std::string_view field);

}  // namespace proxyd::http
