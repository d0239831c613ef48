#pragma once

#include <array>
#include <atomic>
#include <functional>

#include "services/balance/index_list.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {

using RecordIndex = uint32_t;  // 0 is none

// How a record is counted among the waiters, or, once granted, among the holders of slots.
enum class Tallied : uint8_t { no, by_key, in_overflow };

// The shared side of a ticket. Records alone are the truth: every list and count can be rebuilt from them.
struct Record {
  bool is_queued() const {
    return state == SlotHandle::State::waiting || state == SlotHandle::State::resolving;
  }

  ipc::WorkerId owner;                   // none while free; written last
  std::atomic<SlotHandle::State> state;  // its owner also reads it without the lock
  bool heard;                            // its owner knows of the grant
  uint8_t server;                        // as Choice::server
  Tallied tallied;
  // It is in the queue, in its lane's decided list, among the free, or, once heard, in no list.
  Links in_list;
  Links in_line;  // among the waiters of its key
  uint64_t sequence;
  Instant since;
  SlotHandle* ticket;  // means something only to its owner
  SlotRequest slot_request;
};

using RecordFilter = std::function<bool(const Record&)>;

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
  void free_those_of_the_dead(const ipc::WorkerTable& worker_table);

  // None if the filter accepts no record of the list.
  RecordIndex find_first(const IndexList& list, Links Record::*links, const RecordFilter& accepts) const;
  RecordIndex find_last(const IndexList& list, Links Record::*links, const RecordFilter& accepts) const;

 private:
  RecordIndex first_free_;
  RecordIndex last_used_;
  uint64_t last_sequence_;
  std::array<Record, kCapacity> records_;
};

}  // namespace proxyd::balance
