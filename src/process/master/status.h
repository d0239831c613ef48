#pragma once

#include <vector>

#include "process/master/backend_survey.h"
#include "process/master/runner_keeper.h"
#include "process/master/supervisor.h"
#include "services/control/server.h"

namespace proxyd::master {

// Answers `status` with fresh figures from the workers, or the last known ones from any that is slow to give
// them.
class StatusReporter : Pinned {
 public:
  StatusReporter(io::Loop& loop, const Children& children, const Supervisor& supervisor,
                 const RunnerKeeper& runner_keeper, Relay& relay)
      : loop_(loop),
        children_(children),
        supervisor_(supervisor),
        runner_keeper_(runner_keeper),
        relay_(relay) {}

  void request(control::Server::Reply reply);
  // Call it after any change among the children.
  void advance();

 private:
  void begin_round();
  void answer();
  control::Json describe() const;

  io::Loop& loop_;
  const Children& children_;
  const Supervisor& supervisor_;
  const RunnerKeeper& runner_keeper_;
  Relay& relay_;
  std::vector<control::Server::Reply> in_round_;
  std::vector<control::Server::Reply> waiting_;  // for the next round, since this one's figures predate them
  std::unique_ptr<BackendSurvey> survey_;        // during a round
  Timer patience_{Callback::to<&StatusReporter::advance>(this)};
};

}  // namespace proxyd::master
