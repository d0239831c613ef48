#include "frontend/bandwidth_limiter.h"

#include <algorithm>

namespace proxyd::frontend {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kBatchTime{0.05};
// A timer that fires late must not lower the rate, but a client that pauses must not save up either.
constexpr double kMostBatchesSaved = 4;

}  // namespace

BandwidthLimiter::BandwidthLimiter(io::Loop& loop, const request::Bandwidth& limit, Callback on_change)
    : loop_(loop),
      bytes_per_second_(static_cast<double>(limit.rate.bytes)),
      batch_(std::max(1.0, bytes_per_second_ * kBatchTime.count())),
      tokens_(static_cast<double>(limit.after.bytes) + batch_),
      refilled_at_(loop.now()),
      timer_(on_change) {}

size_t BandwidthLimiter::allowance(size_t wanted) {
  const Seconds elapsed = loop_.now() - std::exchange(refilled_at_, loop_.now());
  tokens_ =
      std::max(tokens_, std::min(tokens_ + elapsed.count() * bytes_per_second_, batch_ * kMostBatchesSaved));
  if (tokens_ >= static_cast<double>(wanted)) return wanted;
  const bool has_batch = tokens_ >= batch_;
  const double missing = has_batch ? batch_ : std::min(batch_, static_cast<double>(wanted)) - tokens_;
  loop_.arm(timer_, std::chrono::ceil<Duration>(Seconds(missing / bytes_per_second_)));
  return has_batch ? static_cast<size_t>(tokens_) : 0;
}

}  // namespace proxyd::frontend
