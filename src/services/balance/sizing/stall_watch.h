#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/base/units.h"

namespace proxyd::balance {

// Notices when slow requests keep taking every thread of a server. The server is then silent for a while,
// answers the requests that waited, and is soon quick again. All zeros is the initial state.
class StallWatch {
 public:
  // A quick answer takes less than this part of a stall.
  static constexpr int kContrast = 16;

  enum class Event : uint8_t { none, silence_ended, stall_proved };

  // A silence counts only if it lasts for `shortest`.
  Event note_answer(Duration latency, Duration shortest, Instant now) {
    const Duration silence = now - std::exchange(last_answer_, now);
    if (is_awaiting_proof(now) && latency < last_silence_ / kContrast) {
      proof_due_ = {};
      stalls_ = recent_stalls(now) + 1;
      counted_until_ = now + kMemory;
      return Event::stall_proved;
    }
    if (silence < std::max(shortest, kShortestStall) || latency < silence) return Event::none;
    last_silence_ = is_awaiting_proof(now) ? std::max(last_silence_, silence) : silence;
    proof_due_ = now + 3 * latency;
    if (now - last_parked_end_ < silence / kContrast) explained_until_ = now + kMemory;
    return Event::silence_ended;
  }

  void note_parked_end(Instant now) { last_parked_end_ = now; }

  // Counts only the silences after which the server was quick again. It is 0 during a far longer silence,
  // since long polls are the likelier cause of that.
  uint32_t recent_stalls(Instant now) const {
    const bool is_long_silent = now - last_answer_ > std::max(2 * last_silence_, kLongStall);
    return now < counted_until_ && !is_long_silent ? stalls_ : 0;
  }
  // The same, but 0 unless a recent silence ended as a parked request freed its thread. Otherwise the whole
  // server may have paused, as for a garbage collection, and the parked requests say nothing about its
  // threads.
  uint32_t stalls_by_parked(Instant now) const { return now < explained_until_ ? recent_stalls(now) : 0; }
  Instant last_answer() const { return last_answer_; }

 private:
  static constexpr Duration kShortestStall = std::chrono::milliseconds(300);
  static constexpr Duration kLongStall = std::chrono::seconds(4);
  static constexpr Duration kMemory = std::chrono::seconds(10);

  bool is_awaiting_proof(Instant now) const { return now < proof_due_; }

  uint32_t stalls_;
  Duration last_silence_;
  Instant last_answer_;
  Instant last_parked_end_;
  Instant explained_until_;
  Instant proof_due_;
  Instant counted_until_;
};

}  // namespace proxyd::balance
