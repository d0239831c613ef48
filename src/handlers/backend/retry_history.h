#pragma once

#include <bitset>
#include <utility>

#include "handlers/backend/failure.h"
#include "services/balance/shared_backend.h"

namespace proxyd::backend {

// What RetryPolicy remembers of one request's failed attempts.
class RetryHistory {
 public:
  using Servers = std::bitset<balance::kMostServers>;  // by index

  // Records a failure, and returns false if the request must not be sent again. A request that was dropped
  // late may be killing servers, so it reaches them twice at most.
  bool allows_sending_after(const Failure& failure) {
    if (failure.reached != Reached::no_answer) return true;
    if (was_dropped_late_) return false;
    if (failure.was_stale()) return true;
    was_dropped_late_ = failure.was_dropped_late();
    return !std::exchange(was_dropped_, true) || !was_dropped_late_;
  }
  bool was_dropped_late() const { return was_dropped_late_; }

  // Returns true if the attempt costs no retry. The kernel takes seconds to give up on a silent neighbour, so
  // such attempts are free only until together they have taken `allowed`.
  bool note_unreachable(balance::ServerId server, Duration took, Duration allowed) {
    unreachable_.set(server.index);
    return std::exchange(time_lost_, time_lost_ + took) < allowed;
  }
  const Servers& unreachable() const { return unreachable_; }
  void forget_unreachable() { unreachable_.reset(); }

  // Postponed servers have not failed, and are avoided for one attempt only.
  void postpone(const Servers& servers) { postponed_ = servers; }
  Servers take_postponed() { return std::exchange(postponed_, {}); }

 private:
  Servers unreachable_;
  Servers postponed_;
  Duration time_lost_{};
  bool was_dropped_ = false;
  bool was_dropped_late_ = false;
};

}  // namespace proxyd::backend
