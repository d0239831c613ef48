#pragma once

#include "core/base/holdings.h"

namespace proxyd {

// Derive from this to wait in a FairQueue. Destruction leaves the queue.
class Waiter : private Holding {
 public:
  bool is_queued() const { return amount() != 0; }
  void leave_queue() { release(); }

 private:
  template <class>
  friend class FairQueue;
};

// A queue in which clients take turns, and each client's own members keep their order. It owns nothing.
template <class T>
class FairQueue : Pinned {
 public:
  bool empty() const { return size() == 0; }
  size_t size() const { return lines_.total(); }
  size_t size_of(ClientKey key) const { return lines_.held_by(key); }
  size_t longest() const { return empty() ? 0 : lines_.largest()->amount(); }

  // A member that is already queued keeps its place.
  void push(T& member, ClientKey key) {
    Waiter& waiter = member;
    if (!waiter.is_queued()) lines_.set(waiter, key, 1);
  }

  // These three are null if the queue is empty.
  T* front() const { return empty() ? nullptr : member_of(lines_.next_in_turn()->oldest()); }
  T* pop() {
    T* member = front();
    if (member == nullptr) return nullptr;
    lines_.pass_turn();
    static_cast<Waiter*>(member)->leave_queue();
    return member;
  }
  // The one to refuse when the queue is full.
  T* last_of_longest() const { return empty() ? nullptr : member_of(lines_.largest()->newest()); }

 private:
  static T* member_of(Holding& holding) { return static_cast<T*>(static_cast<Waiter*>(&holding)); }

  Holdings lines_;
};

}  // namespace proxyd
