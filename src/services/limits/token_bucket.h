#pragma once

#include <algorithm>

#include "config/route.h"

namespace proxyd::limits {

// Counts one request and returns zero, or counts nothing and returns how long the client must wait. The
// algorithm is GCRA: a token bucket that is stored as the time at which it will be full again.
inline Duration take_token(Instant& full_at, const config::Rate& rate, uint32_t burst, Instant now) {
  const Duration interval = rate.interval();
  const Duration burst_time = interval * std::min<int64_t>(burst, kForever / interval);
  // After a reload raises the rate, cap the wait at what a client could have built up at the new rate. The
  // margin allows for a worker whose clock is a turn behind another's.
  if (full_at > now + burst_time + std::chrono::seconds(1)) full_at = now + burst_time;
  full_at = std::max(full_at, now);
  const Duration wait = full_at + interval - (now + burst_time);
  if (wait > Duration::zero()) return wait;
  full_at += interval;
  return Duration::zero();
}

}  // namespace proxyd::limits
