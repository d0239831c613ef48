#pragma once

#include <algorithm>
#include <optional>

#include "core/io/loop.h"
#include "services/certificates/time.h"

namespace proxyd::manager {

// Paces the questions about something that an authority is working on.
class Poller : Pinned {
 public:
  static constexpr std::chrono::minutes kPatience{5};
  static constexpr std::chrono::minutes kLongestPause{1};

  Poller(io::Loop& loop, Callback poll) : loop_(loop), timer_(poll) {}

  // Arms the next poll. Returns false instead if that would be over kPatience after the first wait began.
  // `hint` is from a Retry-After. Some authorities give a day there, and finish within minutes.
  [[nodiscard]] bool wait(std::optional<certificates::Time> hint) {
    using namespace std::chrono_literals;
    if (!deadline_) deadline_ = loop_.now() + kPatience;
    pause_ = std::clamp<Duration>(pause_ * 2, 100ms, 5s);
    const certificates::Time now = certificates::time_of(loop_.wall_time());
    const Instant next = loop_.now() + std::clamp<Duration>(hint.value_or(now) - now, pause_, kLongestPause);
    if (next <= *deadline_) loop_.arm_at(timer_, next);
    return next <= *deadline_;
  }

 private:
  io::Loop& loop_;
  Timer timer_;
  Duration pause_{};
  std::optional<Instant> deadline_;
};

}  // namespace proxyd::manager
