#pragma once

#include <deque>
#include <list>

#include "core/base/usage_tracker.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// Returns the size in bytes of the request or answer that the operation carries.
uint64_t size_of(const Operation& operation);

// The operations that wait for one store. Clients are served round-robin, and consumers get every second
// turn, so that a flood of new jobs cannot stop old jobs from being delivered.
class OperationQueue : Pinned {
 public:
  struct Waiting {
    Operation operation;
    JobApi::Done done;
    Instant since;  // by Loop::unpaused_now()
  };

  bool empty() const { return entries_.empty(); }
  Instant oldest_since() const { return entries_.front().waiting.since; }

  // Adds an operation, and returns the operations evicted to keep the queue within its limit. Eviction takes
  // the newest operation of the client with the most bytes waiting, which may be `waiting` itself.
  std::vector<Waiting> push(Waiting waiting);
  // The queue must not be empty.
  Waiting take_next();
  Waiting take_oldest() { return take(entries_.front()); }

 private:
  struct Entry : UsageEntry {
    Waiting waiting;
    std::list<Entry>::iterator place;
  };

  Waiting take(UsageEntry& usage);

  UsageTracker client_operations_;
  std::deque<Entry*> consumer_operations_;  // bounded by the `consumers` setting
  bool is_consumers_turn_ = false;
  std::list<Entry> entries_;  // the oldest first
};

}  // namespace proxyd::jobs
