#include "core/ipc/worker_table.h"

namespace proxyd::ipc {

uint64_t WorkerTable::sum(std::atomic<uint64_t> WorkerEntry::*counter) {
  uint64_t total = 0;
  for (const WorkerEntry& entry : used_entries()) total += entry.*counter;
  return total;
}

void register_worker(WorkerTable& worker_table, WorkerId id, pid_t pid) {
  worker_table.entries[worker_index_of(id)].pid = pid;
  worker_table.entries[worker_index_of(id)].id = id;
  worker_table.entries_used = std::max(worker_table.entries_used.load(), worker_index_of(id) + 1);
}

void unregister_worker(WorkerTable& worker_table, WorkerId id) {
  WorkerEntry& entry = worker_table.entries[worker_index_of(id)];
  entry.id = WorkerId::none;
  entry.pid = 0;
  entry.wake_pending = false;
  entry.evictions_asked = 0;
  entry.asked_for_light_client = false;
  entry.lock_steps = 0;
  entry.connections = 0;
  entry.spool_bytes = 0;
  entry.spool_bytes_awaited = 0;
  entry.spool_shortage = 0;
  entry.longest_waiting_since_ns = 0;
  ++worker_table.exits;
}

}  // namespace proxyd::ipc
