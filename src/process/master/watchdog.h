#pragma once

#include <map>

#include "core/ipc/stall_detector.h"
#include "process/master/children.h"

namespace proxyd::master {

// Kills a child whose loop has hung, and kills it sooner if it holds a shared lock. Each check also publishes
// the master's count of dropped log lines to the metrics.
class Watchdog : Pinned {
 public:
  Watchdog(io::Loop& loop, const Children& children);

 private:
  void check();
  std::string_view check_worker(WorkerProcess& worker, ipc::StallDetector& detector) const;

  io::Loop& loop_;
  const Children& children_;
  std::map<ipc::WorkerId, ipc::StallDetector> detectors_;
  Timer timer_{Callback::to<&Watchdog::check>(this)};
};

}  // namespace proxyd::master
