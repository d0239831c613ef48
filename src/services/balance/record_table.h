#pragma once

#include <array>
#include <atomic>
#include <functional>

#include "services/balance/index_list.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {

using RecordIndex = uint32_t;  // 0 is none

// Where a record is counted in a KeyCounts: the scheduler's while it waits, and the SlotHolders' once
// granted.
enum class Counted : uint8_t { no, by_key, in_overflow };

// How an AutoSlots counts a granted record.
enum class Activity : uint8_t { uncounted, active, parked };

// The shared-memory side of a SlotHandle. The records are the source of truth: every list and count can be
// rebuilt from them.
struct SlotRecord {
  bool is_queued() const {
    return state == SlotHandle::State::waiting || state == SlotHandle::State::resolving;
  }

  Instant granted_at() const { return since + waited; }

  ipc::WorkerId owner;                   // none while free; written last
  std::atomic<SlotHandle::State> state;  // its owner also reads it without the lock
  bool acknowledged;                     // the owner has seen the grant
  uint8_t server;                        // as Choice::server
  Counted counted;
  Activity activity : 2;
  // These four are set unless it is uncounted.
  bool has_quick_target : 1;
  uint8_t round;         // a RoundMeter::Tag
  uint16_t concurrency;  // the active requests at its server when it was granted, with itself
  std::chrono::duration<uint32_t, std::milli> waited;
  // Links the record into the queue, its worker's `decided` list or the free list. An acknowledged grant
  // is in no list.
  IndexLinks in_list;
  IndexLinks in_flow;  // among the waiters of its key, and then among the active requests of its server
  uint64_t sequence;
  Instant since;
  SlotHandle* handle;  // valid only in the owner's process
  SlotRequest slot_request;
};

using RecordFilter = std::function<bool(const SlotRecord&)>;

// A fixed pool of slot records. Every method needs the backend's lock.
class RecordTable {
 public:
  static constexpr uint32_t kCapacity = 1U << 18U;

  SlotRecord& operator[](RecordIndex index) { return records_[index]; }
  RecordIndex last_used() const { return last_used_; }
  bool is_full() const { return first_free_ == 0 && last_used_ + 1 == kCapacity; }

  // The caller fills the record in, and sets its owner last.
  RecordIndex take();
  void free(RecordIndex index);
  void free_orphans(const ipc::WorkerTable& worker_table);

  // Both return 0 if the filter accepts no record of the list.
  RecordIndex find_first(const IndexList& list, IndexLinks SlotRecord::*links,
                         const RecordFilter& accepts) const;
  RecordIndex find_last(const IndexList& list, IndexLinks SlotRecord::*links,
                        const RecordFilter& accepts) const;

 private:
  RecordIndex first_free_;
  RecordIndex last_used_;
  uint64_t last_sequence_;
  std::array<SlotRecord, kCapacity> records_;
};

}  // namespace proxyd::balance
