#include "tls/handshake_queue.h"

#include <algorithm>

namespace proxyd::tls {
namespace {

constexpr Duration kLeastShare = std::chrono::milliseconds(1);

}  // namespace

void HandshakeQueue::add(io::Deferred& step) {
  if (!step.pending()) steps_.push_back(step);
  loop_.defer(run_);
}

void HandshakeQueue::run() {
  // As long as the turn has taken so far, so that established connections cannot starve handshakes either.
  const Instant start = std::chrono::steady_clock::now();
  const Instant end = start + std::max(kLeastShare, start - loop_.now());
  while (const io::Deferred* step = steps_.pop_front()) {
    const Callback callback = step->callback();
    loop_.call(io::CallbackName(callback.origin()), callback);
    if (std::chrono::steady_clock::now() >= end) break;
  }
  if (!steps_.empty()) loop_.defer(run_);
}

}  // namespace proxyd::tls
