#pragma once

#include <array>
#include <atomic>
#include <span>

#include "core/ipc/mutex.h"
#include "services/balance/dns_state_table.h"
#include "services/balance/resolved_config.h"
#include "services/balance/server_table.h"
#include "services/balance/sizing/slot_sizer.h"
#include "services/balance/traffic_meter.h"
#include "services/balance/wait_queue.h"

namespace proxyd::balance {

// One worker's part of a BackendState.
struct PerWorker {
  // These three need the backend's lock.
  alignas(ipc::kCacheLine) IndexList decided;  // records whose decision the worker has not acknowledged
  Instant decided_since;                       // when `decided` became non-empty, or the last acknowledgement
  bool stalled;  // the worker left grants unacknowledged, and gets no more until it next takes the lock

  // Only the worker itself writes the rest.
  alignas(ipc::kCacheLine) std::atomic<ipc::WorkerId> owner;  // set while the worker has the backend open
  std::array<std::atomic<uint32_t>, kMostServers> lock_free;  // requests without a record, by server
  TrafficMeter meter;
  // A replacement worker continues these two counters.
  std::atomic<uint64_t> requests;
  std::atomic<uint64_t> retries;
};

// A primary whose first DNS lookup is still running is not down, so requests wait a while for it.
struct DnsWait {
  Instant until;
  bool is_at_start;  // no client has been hashed to a server yet
};

// All that workers share about one backend. All zeros with a formatted mutex is the initial state. Each table
// fills from its start, so a small backend touches few pages.
struct BackendState {
  std::span<PerWorker> used_workers() { return std::span(workers).first(workers_used); }
  PerWorker& worker_of(ipc::WorkerId owner) { return workers[ipc::worker_index_of(owner)]; }

  WaitQueue queue;

  // The server that requests may use without taking the lock. Its serial is 0 if there is none.
  alignas(ipc::kCacheLine) std::atomic<ServerId> sole_server;
  std::atomic<uint32_t> workers_used;  // written under the directory's lock

  alignas(ipc::kCacheLine) ipc::Mutex mutex;
  Instant clock;  // the latest time that any worker has passed in
  Instant first_configured;
  Duration wall_clock_offset;  // from an Instant to the date
  Instant next_review;         // when the next ejection or `dns_wait` ends
  Instant next_stall_check;
  Instant next_reclaim;
  Instant next_sizing;
  DnsWait dns_wait;
  FairKey greedy_key;  // the last key that was refused while it held most of the slots
  ResolvedConfig resolved;
  alignas(ipc::kCacheLine) ServerTable servers;
  alignas(4 * kKiB) std::array<PerWorker, ipc::kMaxWorkers> workers;  // so the first two share one page
  SlotHolders holders;  // counts only grants made while `slots` was on
  RecordTable records;
  DnsStateTable dns_states;
  SlotSizer::Table auto_slots;
};

inline constexpr size_t kBackendStateSize = 36 * kMiB;
static_assert(sizeof(BackendState) <= kBackendStateSize);
static_assert(std::atomic<uint64_t>::is_always_lock_free && sizeof(ServerId) == sizeof(uint64_t));

}  // namespace proxyd::balance
