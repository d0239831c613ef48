#pragma once

#include <vector>

#include "control/server.h"
#include "master/supervisor.h"

namespace proxyd::master {

// Answers `status` with fresh figures from the workers, or the last known ones from any that is slow to give
// them.
class StatusReporter : Pinned {
 public:
  StatusReporter(io::Loop& loop, const Children& children, const Supervisor& supervisor)
      : loop_(loop), children_(children), supervisor_(supervisor) {}

  void request(control::Server::Reply reply);
  // Call it after any change among the children.
  void advance();

 private:
  void answer();
  control::Json describe() const;

  io::Loop& loop_;
  const Children& children_;
  const Supervisor& supervisor_;
  std::vector<control::Server::Reply> waiting_;
  Timer patience_{Callback::to<&StatusReporter::answer>(this)};
};

}  // namespace proxyd::master
