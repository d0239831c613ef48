#pragma once

#include "request/request.h"
#include "services/fleet/rate_limiter.h"

namespace proxyd::rate_limit {

// The worker's limiter for the rates of a fleet, which is made at its first use.
inline fleet::RateLimiter& fleet_limiter(const request::Request& request) {
  request::WorkerContext& worker = request.worker;
  return worker.handler_state.find_or_make<fleet::RateLimiter>(worker.loop, worker.local_worker,
                                                               worker.addresses);
}

// What `explain` adds to such a rate.
inline constexpr std::string_view kFleetNote = ", over the whole fleet";

}  // namespace proxyd::rate_limit
