#pragma once

#include "handlers/cache/request_key.h"
#include "services/telemetry/cache_result.h"

// Whether a response may be stored, and who may be given it for how long: RFC 9111, sections 3 and 4.2.
namespace proxyd::cache {

// It is stored as it is, so it must have no padding.
struct Freshness {
  static constexpr Duration kUnstated{-1};

  Duration age(WallTime now) const { return initial_age + std::max(now - received_at, Duration()); }
  Duration time_left(WallTime now) const { return lifetime - age(now); }
  bool is_fresh(WallTime now) const;
  // The time that the backend took counts as age, so a slow page with a short lifetime is stale on arrival. A
  // request that waited for it is no worse off with it than the one that fetched it.
  bool is_fresh_for_waiters(WallTime now) const {
    return lifetime > Duration() && time_left(now) + delay > Duration();
  }
  bool suits(const Credentials& credentials) const {
    return (suits_credentials || !credentials.is_outside_key) &&
           (suits_authorization || !credentials.has_authorization);
  }
  bool allows_stale_while_revalidating(const Options& options, WallTime now) const {
    return allows_stale(stale_while_revalidate, options.stale_while_revalidate, now);
  }
  bool allows_stale_if_error(const Options& options, WallTime now) const {
    return allows_stale(stale_if_error, options.stale_if_error, now);
  }
  bool allows_stale(Duration stated, Duration of_route, WallTime now) const;

  WallTime received_at;
  Duration initial_age{};
  Duration delay{};  // the part of that age which is only the time that the backend took
  Duration lifetime{};
  Duration stale_while_revalidate = kUnstated;  // as the response states them
  Duration stale_if_error = kUnstated;
  uint8_t suits_credentials = 0;
  uint8_t suits_authorization = 0;
  uint8_t takes_stale_settings = 0;  // the route's
  std::array<uint8_t, 5> unused{};
};

struct Assessment {
  telemetry::CacheReason refusal = telemetry::CacheReason::none;
  Freshness freshness;
  std::string_view unshared_fields;  // a list of names, in the arena of the head
};

// `delay` is how long the backend took to send the head.
Assessment assess(const http::ResponseHead& head, const Options& options, const Credentials& credentials,
                  WallTime now, Duration delay);

// A 304 says that the answer would be a success, so it cannot confirm any other.
constexpr bool may_validate(uint16_t status) { return status < 300; }

// The statuses for which RFC 5861 allows a stale response.
constexpr bool is_server_error(uint16_t status) { return status == 500 || (status >= 502 && status <= 504); }

}  // namespace proxyd::cache
