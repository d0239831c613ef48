#pragma once

#include <map>
#include <string>

#include "process/master/worker_supervisor.h"

namespace proxyd::master {

// Reopens a folder in `state_dir` for a child that cannot use its own, and recreates it if it was removed.
// That is the spool folder for a worker, and the certificates' folder for the certificate manager.
class FolderReopener : Pinned {
 public:
  FolderReopener(Children& children, const WorkerSupervisor& supervisor)
      : children_(children), supervisor_(supervisor) {}

  // Call this whenever a child's state may have changed.
  void advance();

 private:
  os::SharedFd open_for(control::Role role);

  Children& children_;
  const WorkerSupervisor& supervisor_;
  std::map<control::Role, std::string> failures_;  // the last error logged; empty while the folder works
};

}  // namespace proxyd::master
