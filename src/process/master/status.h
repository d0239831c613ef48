#pragma once

#include <vector>

#include "process/master/backend_query.h"
#include "process/master/runner_supervisor.h"
#include "process/master/worker_supervisor.h"
#include "services/control/server.h"

namespace proxyd::master {

// Answers `status` with fresh figures from the workers, or the last known ones from any that is slow to give
// them.
class StatusReporter : Pinned {
 public:
  StatusReporter(io::Loop& loop, const Children& children, const WorkerSupervisor& supervisor,
                 const RunnerSupervisor& runner_supervisor, QueryRouter& queries)
      : loop_(loop),
        children_(children),
        supervisor_(supervisor),
        runner_supervisor_(runner_supervisor),
        queries_(queries) {}

  void request(control::Server::Reply reply);
  // Call it after any change among the children.
  void advance();

 private:
  void begin_round();
  void answer();
  Json describe() const;

  io::Loop& loop_;
  const Children& children_;
  const WorkerSupervisor& supervisor_;
  const RunnerSupervisor& runner_supervisor_;
  QueryRouter& queries_;
  std::vector<control::Server::Reply> in_round_;
  std::vector<control::Server::Reply> waiting_;  // for the next round, since this one's figures predate them
  std::unique_ptr<BackendQuery> backend_query_;  // during a round
  Timer report_timer_{Callback::to<&StatusReporter::advance>(this)};
};

}  // namespace proxyd::master
