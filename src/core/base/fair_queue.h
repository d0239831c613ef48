#pragma once

#include "core/base/usage_tracker.h"

namespace proxyd {

// Derive from this to wait in a FairQueue. Destruction leaves the queue.
class Waiter : private UsageEntry {
 public:
  bool is_queued() const { return amount() != 0; }
  void leave_queue() { release(); }

 private:
  template <class>
  friend class FairQueue;
};

// A queue that serves clients round robin, and each client's members in order. It does not own its members.
template <class T>
class FairQueue : Pinned {
 public:
  bool empty() const { return size() == 0; }
  size_t size() const { return members_.total(); }
  size_t size_of(ClientKey key) const { return members_.held_by(key); }
  size_t longest() const { return empty() ? 0 : members_.largest()->amount(); }

  // A member that is already queued keeps its place.
  void push(T& member, ClientKey key) {
    Waiter& waiter = member;
    if (!waiter.is_queued()) members_.set(waiter, key, 1);
  }

  // These three are null if the queue is empty.
  T* front() const { return empty() ? nullptr : member_of(members_.next_in_turn()->oldest()); }
  T* pop() {
    T* member = front();
    if (member == nullptr) return nullptr;
    members_.pass_turn();
    static_cast<Waiter*>(member)->leave_queue();
    return member;
  }
  // The newest member of the client with the most members, which is the one to refuse when the queue is full.
  T* last_of_longest() const { return empty() ? nullptr : member_of(members_.largest()->newest()); }

 private:
  static T* member_of(UsageEntry& entry) { return static_cast<T*>(static_cast<Waiter*>(&entry)); }

  UsageTracker members_;
};

}  // namespace proxyd
