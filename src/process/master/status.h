#pragma once

#include <vector>

#include "process/master/backend_query.h"
#include "process/master/procedure.h"
#include "services/control/server.h"

namespace proxyd::master {

// Answers `status` with fresh numbers from the children. For a child that is slow to reply, it uses the last
// known numbers.
class StatusReporter : Pinned {
 public:
  explicit StatusReporter(const MasterContext& context);

  void request(control::Server::Reply reply);
  // Call this whenever a child's state may have changed.
  void advance();

 private:
  void begin_round();
  void answer();
  Json describe() const;

  io::Loop& loop_;
  const Children& children_;
  const WorkerSupervisor& supervisor_;
  const RunnerSupervisor& runner_supervisor_;
  const ManagerSupervisor& manager_supervisor_;
  const CertificateRelay& certificates_;
  QueryRouter& queries_;
  std::vector<control::Server::Reply> in_round_;
  // For the next round, since this round's numbers predate them.
  std::vector<control::Server::Reply> waiting_;
  std::unique_ptr<BackendQuery> backend_query_;  // during a round
  Timer report_timer_{Callback::to<&StatusReporter::advance>(this)};
};

}  // namespace proxyd::master
