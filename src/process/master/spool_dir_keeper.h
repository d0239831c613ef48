#pragma once

#include <string>

#include "process/master/supervisor.h"

namespace proxyd::master {

// Opens the spool's folder again for workers that cannot use theirs, and makes it if it has gone.
class SpoolDirKeeper : Pinned {
 public:
  SpoolDirKeeper(Children& children, const Supervisor& supervisor)
      : children_(children), supervisor_(supervisor) {}

  // Call it after any change among the children.
  void advance();

 private:
  os::SharedFd open();

  Children& children_;
  const Supervisor& supervisor_;
  std::string trouble_;  // the last that was logged, until the folder works
};

}  // namespace proxyd::master
