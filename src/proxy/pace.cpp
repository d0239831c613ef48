#include "proxy/pace.h"

namespace proxyd::proxy {

Pace::Verdict Pace::judge(Instant now, uint64_t total_bytes, const Demands& demands) {
  const Duration waited = waited_ + (waiting_ ? now - since_ : Duration::zero());
  if (total_bytes > progress_.bytes) progress_ = {waited, total_bytes};
  if (waited - progress_.waited >= demands.timeout) return Verdict::stalled;
  if (!window_start_) window_start_ = {waited, progress_.bytes};
  const std::chrono::duration<double> window = waited - window_start_->waited;
  if (window < demands.timeout) return Verdict::fine;
  const auto moved = static_cast<double>(progress_.bytes - window_start_->bytes);
  window_start_ = {waited, progress_.bytes};
  return moved < window.count() * static_cast<double>(demands.bytes_per_second) ? Verdict::too_slow
                                                                                : Verdict::fine;
}

}  // namespace proxyd::proxy
