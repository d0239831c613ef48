#include "process/master/watchdog.h"

#include "process/master/clock.h"
#include "services/telemetry/metrics.h"

namespace proxyd::master {

Watchdog::Watchdog(io::Loop& loop, const Children& children) : loop_(loop), children_(children) { check(); }

void Watchdog::check() {
  std::map<ipc::WorkerId, ipc::StallDetector> earlier = std::exchange(detectors_, {});
  for (const WorkerPtr& worker : children_.all()) {
    ipc::StallDetector& detector = detectors_[worker->id()] = earlier[worker->id()];
    if (const std::string_view reason = check_worker(*worker, detector); !reason.empty())
      worker->kill(reason);
  }
  telemetry::publish_dropped_error_lines(children_.shared());
  loop_.arm_at(timer_, fresh_now() + ipc::StallDetector::kInterval);
}

// The master cannot read another segment's worker table, so replies to pings serve as those children's
// heartbeats.
std::string_view Watchdog::check_worker(WorkerProcess& worker, ipc::StallDetector& detector) const {
  if (!children_.shares_segment(worker)) {
    worker.ping();
    return detector.check(worker.reports_received(), /*lock_steps=*/0);
  }
  const ipc::WorkerEntry& entry = children_.worker_table().entries[ipc::worker_index_of(worker.id())];
  return detector.check(entry.heartbeats, entry.lock_steps);
}

}  // namespace proxyd::master
