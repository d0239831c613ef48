#pragma once

#include <array>
#include <atomic>

#include "balance/board.h"

namespace proxyd::balance {

using RecordIndex = uint32_t;  // 0 is none

// The shared side of a ticket. Records alone are the truth: every list and count can be rebuilt from them.
struct Record {
  bool is_queued() const { return state == Ticket::State::waiting || state == Ticket::State::resolving; }

  ipc::Owner owner;                  // none while free; written last
  std::atomic<Ticket::State> state;  // its owner also reads it without the lock
  bool heard;                        // its owner knows of the grant
  uint8_t server;                    // as Choice::server
  // It is in the queue, in its lane's decided list, among the free, or, once heard, in no list.
  RecordIndex previous;
  RecordIndex next;
  uint64_t sequence;
  Instant since;
  Ticket* ticket;  // means something only to its owner
  Wish wish;
};

struct RecordList {
  bool empty() const { return first == 0; }

  RecordIndex first;
  RecordIndex last;
};

// Everything here needs the board's lock.
class Records {
 public:
  static constexpr uint32_t kCapacity = 1U << 18U;

  Record& operator[](RecordIndex index) { return records_[index]; }
  RecordIndex last_used() const { return last_used_; }
  bool is_full() const { return first_free_ == 0 && last_used_ + 1 == kCapacity; }

  // For the caller to fill in, and then to give an owner.
  RecordIndex take();
  void free(RecordIndex index);
  void free_those_of_the_dead(const ipc::Roster& roster);

  void append(RecordList& list, RecordIndex index);
  void unlink(RecordList& list, RecordIndex index);

 private:
  RecordIndex first_free_;
  RecordIndex last_used_;
  uint64_t last_sequence_;
  std::array<Record, kCapacity> records_;
};

}  // namespace proxyd::balance
