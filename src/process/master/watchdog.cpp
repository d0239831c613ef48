#include "process/master/watchdog.h"

#include "process/master/clock.h"
#include "services/telemetry/metrics.h"

namespace proxyd::master {

Watchdog::Watchdog(io::Loop& loop, const Children& children) : loop_(loop), children_(children) { check(); }

void Watchdog::check() {
  std::map<ipc::Owner, ipc::StallDetector> earlier = std::exchange(detectors_, {});
  for (const WorkerPtr& worker : children_.all()) {
    ipc::StallDetector& detector = detectors_[worker->owner()] = earlier[worker->owner()];
    if (const std::string_view offence = examine(*worker, detector); !offence.empty()) worker->kill(offence);
  }
  telemetry::publish_dropped_error_lines(children_.shared());
  loop_.arm_at(timer_, fresh_now() + ipc::StallDetector::kInterval);
}

// The master cannot read a seat in another segment, so there the answers to pings stand for heartbeats.
std::string_view Watchdog::examine(WorkerProcess& worker, ipc::StallDetector& detector) const {
  if (!children_.shares_segment(worker)) {
    worker.ping();
    return detector.check(worker.reports_heard(), /*lock_steps=*/0);
  }
  const ipc::Seat& seat = children_.roster().seats[ipc::seat_of(worker.owner())];
  return detector.check(seat.heartbeats, seat.lock_steps);
}

}  // namespace proxyd::master
