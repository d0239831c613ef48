#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/ipc/job_sync_defect.h"
#include "core/ipc/worker_table.h"

// The metrics that the job runner publishes in shared memory. No lock is taken, so a reader must tolerate any
// value.
namespace proxyd::ipc {

struct JobMetrics {
  bool is_up = false;  // the last store operation was answered; if false, the store's counts may be stale
  SyncDefect sync_defect = SyncDefect::none;  // set only while is_up

  // These describe the whole store, which several daemons may share.
  uint64_t queued = 0;
  uint64_t running = 0;
  uint64_t dead = 0;
  uint64_t bytes = 0;
  Duration oldest{};

  // These describe this daemon only. The totals survive reloads and runner restarts.
  uint64_t consumers = 0;  // deliveries in progress, in retired runners too
  uint64_t accepted_total = 0;
  uint64_t done_total = 0;
  uint64_t retried_total = 0;
  uint64_t dead_total = 0;
};

// Returns nullopt if no runner has served that queue.
std::optional<JobMetrics> read_job_metrics(const Segment& segment, std::string_view queue);

}  // namespace proxyd::ipc
