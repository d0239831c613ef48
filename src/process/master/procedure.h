#pragma once

#include <functional>
#include <optional>

#include "config/load.h"
#include "process/master/countdown.h"
#include "process/master/query_router.h"

namespace proxyd::master {

// Reads the config, from wherever the daemon was started with.
using ConfigSource = std::function<Result<config::Loaded>()>;

// A change to the running daemon that takes several turns of the loop. Destruction abandons it.
class Procedure : Pinned {
 public:
  virtual ~Procedure() = default;
  // Call it after any change among the children, until it gives the outcome.
  virtual std::optional<Result<>> advance() = 0;
};

// One that failed before it could begin.
class FailedProcedure final : public Procedure {
 public:
  explicit FailedProcedure(Error reason) : reason_(std::move(reason)) {}
  std::optional<Result<>> advance() override { return reason_; }

 private:
  Error reason_;
};

// What the master lends to a procedure. Deferring `changed` has it advanced.
struct MasterContext {
  io::Loop& loop;
  io::Deferred& changed;
  Children& children;
  WorkerSupervisor& supervisor;
  RunnerSupervisor& runner_supervisor;
  QueryRouter& queries;
};

}  // namespace proxyd::master
