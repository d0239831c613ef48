#pragma once

#include <string>

#include "process/master/worker_supervisor.h"

namespace proxyd::master {

// Reopens the spool folder for workers that cannot use theirs, and recreates it if it was removed.
class SpoolDirReopener : Pinned {
 public:
  SpoolDirReopener(Children& children, const WorkerSupervisor& supervisor)
      : children_(children), supervisor_(supervisor) {}

  // Call this whenever a child's state may have changed.
  void advance();

 private:
  os::SharedFd open();

  Children& children_;
  const WorkerSupervisor& supervisor_;
  std::string failure_;  // the last error logged; empty while the folder works
};

}  // namespace proxyd::master
