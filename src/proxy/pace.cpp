#include "proxy/pace.h"

namespace proxyd::proxy {

Pace::Verdict Pace::judge(Instant now, uint64_t total_bytes, Duration timeout) {
  const Duration waited = waited_ + (waiting_ ? now - since_ : Duration::zero());
  if (total_bytes > bytes_at_progress_) {
    bytes_at_progress_ = total_bytes;
    waited_at_progress_ = waited;
  }
  return waited - waited_at_progress_ >= timeout ? Verdict::stalled : Verdict::fine;
}

}  // namespace proxyd::proxy
