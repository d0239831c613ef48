#pragma once

#include "core/io/loop.h"
#include "request/response_options.h"

namespace proxyd::frontend {

// A token bucket for the bytes of one response.
class BandwidthLimiter : Pinned {
 public:
  // `on_change` means that allowance() has grown.
  BandwidthLimiter(io::Loop& loop, const request::Bandwidth& limit, Callback on_change);

  // How much of `wanted` may be sent now. If that is not all, `on_change` follows.
  size_t allowance(size_t wanted);
  void consume(size_t count) { tokens_ -= static_cast<double>(count); }

 private:
  io::Loop& loop_;
  double bytes_per_second_;
  double batch_;  // smaller pieces would only waste packets
  double tokens_;
  Instant refilled_at_;
  Timer timer_;
};

}  // namespace proxyd::frontend
