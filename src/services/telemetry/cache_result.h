#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// What the cache did with a request, in the words of the logs and the metrics.
namespace proxyd::telemetry {

enum class CacheStatus : uint8_t { none, hit, updating, stale, revalidated, expired, miss, bypass };

// As nginx's $upstream_cache_status has them.
inline constexpr auto kCacheStatusNames = std::to_array<std::string_view>(
    {"", "HIT", "UPDATING", "STALE", "REVALIDATED", "EXPIRED", "MISS", "BYPASS"});

enum class CacheReason : uint8_t {
  none,
  // Why a stored response was sent.
  fresh,
  collapsed,
  stale_while_revalidate,
  stale_if_error,
  not_modified,
  // Why the backend was asked.
  stale,
  uri_miss,
  vary_miss,
  rule,
  method,
  request,
  unavailable,
  // Why its response was not stored.
  no_store,
  is_private,
  no_lifetime,
  set_cookie,
  authorization,
  credentials,
  status,
  vary,
  streaming,
  no_length,
  too_large,
  no_room,
  superseded,
};

inline constexpr auto kCacheReasonNames = std::to_array<std::string_view>({
    "",
    "fresh",
    "collapsed",
    "stale_while_revalidate",
    "stale_if_error",
    "not_modified",
    "stale",
    "uri_miss",
    "vary_miss",
    "rule",
    "method",
    "request",
    "unavailable",
    "no_store",
    "private",
    "no_lifetime",
    "set_cookie",
    "authorization",
    "credentials",
    "status",
    "vary",
    "streaming",
    "no_length",
    "too_large",
    "no_room",
    "superseded",
});
static_assert(kCacheReasonNames.size() == static_cast<size_t>(CacheReason::superseded) + 1);

struct CacheResult {
  CacheStatus status = CacheStatus::none;  // `none` unless the request reached a route's cache
  CacheReason reason = CacheReason::none;

  std::string_view status_name() const { return kCacheStatusNames[static_cast<size_t>(status)]; }
  std::string_view reason_name() const { return kCacheReasonNames[static_cast<size_t>(reason)]; }
};

}  // namespace proxyd::telemetry
