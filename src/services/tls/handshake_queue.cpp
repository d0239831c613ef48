#include "services/tls/handshake_queue.h"

#include <algorithm>

namespace proxyd::tls {
namespace {

constexpr Duration kMinTimeSlice = std::chrono::milliseconds(1);

}  // namespace

void HandshakeQueue::add(Step& step) {
  steps_.push(step, step.client);
  loop_.defer(run_);
}

void HandshakeQueue::run() {
  // Handshakes get as much time as this loop iteration has taken so far, so that established connections
  // cannot starve them either.
  const Instant start = std::chrono::steady_clock::now();
  const Instant end = start + std::max(kMinTimeSlice, start - loop_.now());
  while (const Step* step = steps_.pop()) {
    const Callback callback = step->work;
    loop_.call(io::CallbackName(callback.target_type()), callback);
    if (std::chrono::steady_clock::now() >= end) break;
  }
  if (!steps_.empty()) loop_.defer(run_);
}

}  // namespace proxyd::tls
