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

// Identifies one worker or job runner process: its start count times kMaxWorkers, plus its worker index. Each
// record in shared memory stores its owner's ID, so a dead worker's records can be freed.
enum class WorkerId : uint32_t { none = 0 };

constexpr uint32_t worker_index_of(WorkerId id) { return static_cast<uint32_t>(id) % kMaxWorkers; }

// The state that one worker publishes to the other processes.
struct WorkerEntry {
  // Written by the master.
  alignas(kCacheLine) std::atomic<WorkerId> id;
  std::atomic<pid_t> pid;

  // Written by other workers.
  alignas(kCacheLine) std::atomic<bool> wake_pending;
  std::atomic<uint32_t> evictions_asked;
  std::atomic<bool> asked_for_light_client;  // so a heavy client's connection may be evicted
  std::atomic<uint8_t> spool_shortage;  // a spool::DiskBudget::Shortage that this worker is asked to relieve

  // Written by the worker, and cleared by the master when the worker has exited.
  alignas(kCacheLine) std::atomic<uint32_t> heartbeats;
  std::atomic<uint32_t> lock_steps;  // odd while waiting for or holding a lock; advances while waiting
  std::atomic<uint64_t> connections;
  std::atomic<uint64_t> spool_bytes;
  // Reserved by uploads that wait for another address's files to close.
  std::atomic<uint64_t> spool_bytes_awaited;
  std::atomic<int64_t> longest_waiting_since_ns;  // among evictable connections; 0 for none

  // Never cleared, so that their sums over all entries never decrease.
  std::atomic<uint64_t> rate_evictions;
  std::atomic<uint64_t> connections_evicted;
};

// The entries of all workers, by worker index. Totals are computed as sums over the entries, so killing a
// worker at any point cannot leave a total wrong.
struct WorkerTable {
  static WorkerTable& in(const Segment& segment) { return segment.view<WorkerTable, kWorkerTableRegion>(); }

  // The entries that have ever been used.
  std::span<WorkerEntry> used_entries() {
    return std::span(entries).first(std::min(entries_used.load(), kMaxWorkers));
  }
  uint64_t sum(std::atomic<uint64_t> WorkerEntry::*counter);
  bool is_alive(WorkerId id) const { return id != WorkerId::none && entries[worker_index_of(id)].id == id; }

  std::atomic<uint32_t> entries_used;
  std::atomic<uint32_t> exits;  // lets each table notice that it may hold dead workers' records
  std::atomic<bool> warned_of_untrusted_proxy;
  std::array<WorkerEntry, kMaxWorkers> entries;
};

// Called by the master, which must not trust anything that it reads from this table.
void register_worker(WorkerTable& worker_table, WorkerId id, pid_t pid);
// Call this only after the process has exited. Workers without a master call it for each other.
void unregister_worker(WorkerTable& worker_table, WorkerId id);

}  // namespace proxyd::ipc
