#pragma once

#include <csignal>

#include "core/base/callback.h"
#include "core/base/intrusive_list.h"
#include "core/ipc/roster.h"

namespace proxyd::ipc {

// How workers wake each other. It needs no descriptor for each pair, and a stranger who has inherited a pid
// ignores it. It does not reach a worker of another user, so whoever waits for a ring also looks now and
// then.
inline constexpr int kBellSignal = SIGURG;

// Is called after the worker's bell has rung, for whatever reason. Destruction unsubscribes.
class BellListener : public ListNode<> {
 public:
  explicit BellListener(Callback on_ring) : callback(on_ring) {}
  Callback callback;
};

// A worker's place in shared memory. Only its loop's thread uses it.
class Member : Pinned {
 public:
  Member(const Segment& segment, Owner owner)
      : segment_(segment), roster_(Roster::in(segment)), owner_(owner) {}

  const Segment& segment() const { return segment_; }
  Roster& roster() const { return roster_; }
  Owner owner() const { return owner_; }
  Seat& seat() const { return roster_.seats[seat_of(owner_)]; }

  static void ring(Seat& other);
  void listen(BellListener& listener) { listeners_.push_back(listener); }
  // Call it on kBellSignal.
  void answer_bell();

 private:
  const Segment& segment_;
  Roster& roster_;
  Owner owner_;
  List<BellListener> listeners_;
};

// For a figure that only one thread writes, which needs no locked instruction.
template <class Number>
void add_alone(std::atomic<Number>& figure, std::type_identity_t<Number> amount = 1) {
  figure.store(figure.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace proxyd::ipc
