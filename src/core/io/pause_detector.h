#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/units.h"

namespace proxyd::io {

// Detects that a loop could not run, as when its machine was paused or its process stopped. Peers are not to
// blame for that time, and what they sent during it is still unread. So deadlines that passed during a pause
// get a grace period after it.
class PauseDetector {
 public:
  static constexpr Duration kShortestPause = std::chrono::milliseconds(200);
  // Enough to read every socket.
  static constexpr Duration kLongestGrace = std::chrono::milliseconds(500);

  void enable(Instant now) { last_turn_ = now; }

  // Called as a turn begins, after a wait of at most `timeout`.
  void note_turn(Instant now, Duration timeout) {
    if (!last_turn_) return;
    const Instant last = *std::exchange(last_turn_, now);
    const Duration pause = now - last - timeout;
    if (pause < kShortestPause) return;
    total_ += pause;
    catch_up_until_ = std::max(catch_up_until_, now + std::min(pause, kLongestCatchUp));
    // A loop whose every turn is slow must still run its timers.
    graces_in_a_row_ = last < grace_end_ + kTimerTick ? graces_in_a_row_ + 1 : 1;
    if (graces_in_a_row_ > kMostGracesInARow) return;
    resumed_ = now;
    grace_end_ = now + std::min(pause, kLongestGrace);
  }

  // If a due timer should be postponed, returns its new deadline.
  std::optional<Instant> postponement(Instant deadline, Instant now) const {
    return now < grace_end_ && deadline < resumed_ ? std::optional(grace_end_) : std::nullopt;
  }
  Duration total() const { return total_; }
  // The end of the last pause plus its length, capped at 10 s. An exchange of several round trips that the
  // pause interrupted should not time out before this.
  Instant catch_up_until() const { return catch_up_until_; }

 private:
  static constexpr Duration kTimerTick = std::chrono::milliseconds(1);
  static constexpr Duration kLongestCatchUp = std::chrono::seconds(10);
  static constexpr int kMostGracesInARow = 3;

  std::optional<Instant> last_turn_;  // none until enabled
  Instant resumed_;
  Instant grace_end_;
  Instant catch_up_until_;
  int graces_in_a_row_ = 0;
  Duration total_{};
};

}  // namespace proxyd::io
