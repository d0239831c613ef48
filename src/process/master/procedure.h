#pragma once

#include <functional>
#include <optional>

#include "config/load.h"
#include "process/master/certificate_relay.h"
#include "process/master/countdown.h"
#include "process/master/query_router.h"

namespace proxyd::master {

// Loads the config from the source that the daemon was started with.
using ConfigSource = std::function<Result<config::Loaded>()>;

// A change to the running daemon that takes several turns of the loop. Destruction abandons it.
class Procedure : Pinned {
 public:
  virtual ~Procedure() = default;
  // Call this whenever a child's state may have changed, until it returns an outcome.
  virtual std::optional<Result<>> advance() = 0;
};

// A procedure that failed before it could start.
class FailedProcedure final : public Procedure {
 public:
  explicit FailedProcedure(Error reason) : reason_(std::move(reason)) {}
  std::optional<Result<>> advance() override { return reason_; }

 private:
  Error reason_;
};

// The master's components that a procedure uses. Deferring `changed` causes a call to advance().
struct MasterContext {
  io::Loop& loop;
  io::Deferred& changed;
  Children& children;
  WorkerSupervisor& supervisor;
  RunnerSupervisor& runner_supervisor;
  ManagerSupervisor& manager_supervisor;
  CertificateRelay& certificates;
  QueryRouter& queries;
};

}  // namespace proxyd::master
