#pragma once

#include <array>
#include <atomic>
#include <span>

#include "core/ipc/mutex.h"
#include "services/balance/meter.h"
#include "services/balance/name_notes.h"
#include "services/balance/plan.h"
#include "services/balance/queue.h"
#include "services/balance/server_table.h"

namespace proxyd::balance {

// One worker's part of a board, by seat.
struct Lane {
  // Under the board's lock.
  alignas(ipc::kCacheLine) IndexList decided;  // and not yet heard of
  Instant decided_since;                       // or since it last heard of one
  bool stalled;                                // it has left grants lying, and gets no more until it stirs

  // Written by the worker alone.
  alignas(ipc::kCacheLine) std::atomic<ipc::WorkerId> owner;  // while it has the board open
  std::array<std::atomic<uint32_t>, kMostServers> lock_free;  // requests without a record, by server
  Meter meter;
  std::atomic<uint64_t> requests;  // the seat's next worker carries on from these two
  std::atomic<uint64_t> retries;
};

// A primary whose name is being looked up for the first time is not down, so requests wait a while for it.
struct NameWait {
  Instant until;
  bool is_at_start;  // so no client has a server by ip_hash yet
};

// A board, in shared memory. All zeros, with a formatted mutex, is a blank one. Each table fills from its
// start, so a small board touches few pages.
struct Layout {
  std::span<Lane> used_lanes() { return std::span(lanes).first(lanes_used); }
  Lane& lane_of(ipc::WorkerId owner) { return lanes[ipc::worker_index_of(owner)]; }

  Queue queue;

  // Where requests may go without the lock, if anywhere.
  alignas(ipc::kCacheLine) std::atomic<ServerId> sole_server;
  std::atomic<uint32_t> lanes_used;  // written under the directory's lock

  alignas(ipc::kCacheLine) ipc::Mutex mutex;
  Instant clock;  // the latest time that any worker has told
  Instant first_configured;
  Instant next_review;  // when an ejection ends, or the wait for a name
  Instant next_stall_check;
  Instant next_reclaim;
  NameWait name_wait;
  FairKey greedy_key;  // the last one that was refused while it held most of the slots
  Plan plan;
  alignas(ipc::kCacheLine) ServerTable servers;
  std::array<Lane, ipc::kMaxWorkers> lanes;
  SlotHolders holders;  // only of grants that were made with `slots` on
  Records records;
  NameNotes notes;
};

inline constexpr size_t kBoardSize = 32 * kMiB;
static_assert(sizeof(Layout) <= kBoardSize);
static_assert(std::atomic<uint64_t>::is_always_lock_free && sizeof(ServerId) == sizeof(uint64_t));

}  // namespace proxyd::balance
