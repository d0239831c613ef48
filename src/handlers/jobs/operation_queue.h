#pragma once

#include <deque>
#include <list>

#include "core/base/holdings.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// The bytes of its request or answer.
uint64_t size_of(const Operation& operation);

// The operations that wait for one store. Clients take turns, and every other turn is the consumers', so that
// a flood of new jobs cannot keep the old ones from being worked off.
class OperationQueue : Pinned {
 public:
  struct Waiting {
    Operation operation;
    JobApi::Done done;
    Instant since;  // by Loop::unpaused_now()
  };

  bool empty() const { return entries_.empty(); }
  Instant oldest_since() const { return entries_.front().waiting.since; }

  // Gives those that must be refused to keep the queue within its bound: the newest of the client that has
  // most in it, which may be `waiting` itself.
  std::vector<Waiting> push(Waiting waiting);
  // The queue must not be empty.
  Waiting take_next();
  Waiting take_oldest() { return take(entries_.front()); }

 private:
  struct Entry : Holding {
    Waiting waiting;
    std::list<Entry>::iterator place;
  };

  Waiting take(Holding& holding);

  Holdings of_clients_;
  std::deque<Entry*> of_consumers_;  // `consumers` bounds these
  bool is_consumers_turn_ = false;
  std::list<Entry> entries_;  // the oldest first
};

}  // namespace proxyd::jobs
