#pragma once

#include <bitset>
#include <chrono>

#include "handlers/backend/attempt.h"
#include "services/balance/shared_backend.h"

namespace proxyd::backend {

// A server that drops a request after so long may have been killed by it, as gunicorn's timeout kills a
// worker.
constexpr bool was_dropped_late(const Failure& failure) {
  return failure.reached == Reached::no_answer && failure.since_sending > std::chrono::seconds(1);
}

// The server had closed the pooled connection, or did so as the request came.
constexpr bool was_stale(const Failure& failure) {
  return failure.reused_connection && !was_dropped_late(failure) &&
         (failure.reached == Reached::nothing_sent || failure.reached == Reached::no_answer);
}

// What a request's failed attempts mean for its next.
class RetryHistory {
 public:
  using Servers = std::bitset<balance::kMostServers>;  // by index

  // Takes note of every failure. False if the request must not be sent again: one that has been held goes to
  // servers twice at most.
  bool allows_sending_after(const Failure& failure) {
    if (failure.reached != Reached::no_answer) return true;
    if (has_been_held_) return false;
    if (was_stale(failure)) return true;
    has_been_held_ = was_dropped_late(failure);
    return !std::exchange(has_been_dropped_, true) || !has_been_held_;
  }
  bool has_been_held() const { return has_been_held_; }

  // True if that attempt costs no retry. The kernel takes seconds to give up on a silent neighbour, so such
  // attempts are free only until they have taken `patience` between them.
  bool note_unreachable(balance::ServerId server, Duration took, Duration patience) {
    unreachable_.set(server.index);
    return std::exchange(time_lost_, time_lost_ + took) < patience;
  }
  const Servers& unreachable() const { return unreachable_; }
  void forget_unreachable() { unreachable_.reset(); }

  // Servers that have not failed, and are avoided for one attempt only.
  void postpone(const Servers& servers) { postponed_ = servers; }
  Servers take_postponed() { return std::exchange(postponed_, {}); }

 private:
  Servers unreachable_;
  Servers postponed_;
  Duration time_lost_{};
  bool has_been_dropped_ = false;
  bool has_been_held_ = false;
};

}  // namespace proxyd::backend
