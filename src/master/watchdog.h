#pragma once

#include <map>

#include "master/children.h"

namespace proxyd::master {

// Kills a worker that has stopped turning, and sooner one that has stalled while others wait for its lock.
// Its tick also brings the master's own dropped log lines to the metrics.
class Watchdog : Pinned {
 public:
  Watchdog(io::Loop& loop, const Children& children);

 private:
  // Counted in checks rather than time, so that a pause of the whole machine condemns no one.
  struct Pulse {
    // For how many checks the figure has stood still.
    int feel(uint32_t figure) { return still = std::exchange(last, figure) == figure ? still + 1 : 0; }

    uint32_t last = 0;
    int still = 0;
  };
  struct Chart {
    Pulse loop;
    Pulse lock;
  };

  void check();

  io::Loop& loop_;
  const Children& children_;
  std::map<ipc::Owner, Chart> charts_;
  Timer timer_{Callback::to<&Watchdog::check>(this)};
};

}  // namespace proxyd::master
