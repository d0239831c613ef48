#include "handlers/backend/http2/liveness.h"

namespace proxyd::backend {
namespace {

constexpr Duration kLongestSilence = std::chrono::seconds(5);
constexpr Duration kPingInterval = std::chrono::minutes(6);

}  // namespace

void Liveness::note_request(Instant now) {
  unanswered_since_ = unanswered_since_.value_or(now);
  awaits_response_ = true;
}

void Liveness::note_response() {
  awaits_response_ = false;
  may_ping_ = true;
}

void Liveness::note_input(Instant now) {
  heard_at_ = now;
  unanswered_since_.reset();
  awaits_ping_ = false;
}

bool Liveness::is_in_doubt(Instant now) const {
  return awaits_ping_ || (unanswered_since_ && now >= *unanswered_since_ + kLongestSilence);
}

Liveness::Verdict Liveness::check(Instant now, Duration patience) {
  if (awaits_ping_) return now - pinged_at_ >= patience ? Verdict::dead : Verdict::fine;
  const bool is_silent = unanswered_since_
                             ? is_in_doubt(now)
                             : now >= heard_at_ + (awaits_response_ ? kLongestSilence : kPingInterval);
  if (!is_silent || !(may_ping_ || now >= pinged_at_ + kPingInterval)) return Verdict::fine;
  pinged_at_ = now;
  awaits_ping_ = true;
  may_ping_ = false;
  return Verdict::needs_ping;
}

}  // namespace proxyd::backend
