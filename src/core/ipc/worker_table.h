#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "core/ipc/segment.h"

namespace proxyd::ipc {

inline constexpr uint32_t kMaxWorkers = 4096;
inline constexpr size_t kCacheLine = 64;

// Names one life of one worker. Every shared claim carries it, so that a dead worker's can be given back.
enum class WorkerId : uint32_t { none = 0 };

constexpr uint32_t worker_index_of(WorkerId id) { return static_cast<uint32_t>(id) % kMaxWorkers; }

// What one worker shows to the other processes.
struct WorkerEntry {
  // Written by the master.
  alignas(kCacheLine) std::atomic<WorkerId> id;
  std::atomic<pid_t> pid;

  // Written by other workers.
  alignas(kCacheLine) std::atomic<bool> wake_pending;
  std::atomic<uint32_t> evictions_asked;
  std::atomic<bool> asked_for_light_client;  // so a heavy one may be displaced
  std::atomic<uint8_t> spool_shortage;  // a spool::DiskBudget::Shortage that this worker is asked to relieve

  // Written by the worker, and cleared by the master when it has gone.
  alignas(kCacheLine) std::atomic<uint32_t> heartbeats;
  std::atomic<uint32_t> lock_steps;  // odd from asking for a lock to giving it back; changes while it waits
  std::atomic<uint64_t> connections;
  std::atomic<uint64_t> spool_bytes;
  std::atomic<uint64_t> spool_bytes_awaited;      // by uploads for which another address is giving way
  std::atomic<int64_t> longest_waiting_since_ns;  // of the connections that could be evicted; 0 for none

  // Never cleared, so that the sums over all seats only grow.
  std::atomic<uint64_t> rate_evictions;
  std::atomic<uint64_t> connections_evicted;
};

// The seats of all workers. A total is a sum over them, so a worker that is killed at any step leaves none
// wrong.
struct WorkerTable {
  static WorkerTable& in(const Segment& segment) { return segment.view<WorkerTable, kWorkerTableRegion>(); }

  // Those that have ever been used.
  std::span<WorkerEntry> used_entries() {
    return std::span(entries).first(std::min(entries_used.load(), kMaxWorkers));
  }
  uint64_t sum(std::atomic<uint64_t> WorkerEntry::*counter);
  bool is_alive(WorkerId id) const { return id != WorkerId::none && entries[worker_index_of(id)].id == id; }

  std::atomic<uint32_t> entries_used;
  std::atomic<uint32_t> exits;  // a table that last saw another number may hold dead workers' claims
  std::atomic<bool> warned_of_untrusted_proxy;
  std::array<WorkerEntry, kMaxWorkers> entries;
};

// For the master, which trusts nothing that it reads from the roster.
void register_worker(WorkerTable& worker_table, WorkerId id, pid_t pid);
// Only once the process has ended. Workers that have no master do this for each other.
void unregister_worker(WorkerTable& worker_table, WorkerId id);

}  // namespace proxyd::ipc
