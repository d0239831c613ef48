#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/ipc/job_sync_defect.h"
#include "core/ipc/worker_table.h"

// What the job runner shows of its queues. No lock is taken, and a reader trusts nothing that it finds.
namespace proxyd::ipc {

struct JobMetrics {
  bool is_up = false;  // its store answered the last time; if not, the census is the last that it gave
  SyncDefect sync_defect = SyncDefect::none;  // only while it is up

  // Of the whole store, which several daemons may share.
  uint64_t queued = 0;
  uint64_t running = 0;
  uint64_t dead = 0;
  uint64_t bytes = 0;
  Duration oldest{};

  // Of this daemon. The totals outlast reloads and runners.
  uint64_t consumers = 0;  // deliveries in progress, in retired runners too
  uint64_t accepted_total = 0;
  uint64_t done_total = 0;
  uint64_t retried_total = 0;
  uint64_t dead_total = 0;
};

// Nothing if no runner has had that queue.
std::optional<JobMetrics> read_job_metrics(const Segment& segment, std::string_view queue);

}  // namespace proxyd::ipc
