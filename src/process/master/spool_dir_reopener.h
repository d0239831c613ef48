#pragma once

#include <string>

#include "process/master/worker_supervisor.h"

namespace proxyd::master {

// Opens the spool's folder again for workers that cannot use theirs, and makes it if it has gone.
class SpoolDirReopener : Pinned {
 public:
  SpoolDirReopener(Children& children, const WorkerSupervisor& supervisor)
      : children_(children), supervisor_(supervisor) {}

  // Call it after any change among the children.
  void advance();

 private:
  os::SharedFd open();

  Children& children_;
  const WorkerSupervisor& supervisor_;
  std::string failure_;  // the last that was logged, until the folder works
};

}  // namespace proxyd::master
