#pragma once

#include <optional>
#include <vector>

#include "process/master/child_rollout.h"
#include "process/master/migration.h"
#include "process/master/procedure.h"

namespace proxyd::master {

// Applies a deployment to every child, or to none. All of them prepare it, and only then
// is it adopted. Destruction before that rolls it back.
class Rollout final : public Procedure {
 public:
  // An upgraded build gets new workers, which must serve beside the old workers briefly before those retire.
  enum class Build : bool { same, upgraded };

  Rollout(const MasterContext& context, Deployment next, Build build);
  ~Rollout() override;

  std::optional<Result<>> advance() override;
  bool adopted() const { return !next_; }

 private:
  enum class Stage : uint8_t { preparing, idling, leading, committing, serving, reporting };

  std::optional<Result<>> take_next_steps();
  // These return true once `next` can be adopted.
  Result<bool> prepare_in_place(const Deployment& next);
  Result<bool> prepare_new_workers(const Deployment& next);
  Result<bool> try_new_workers(Deployment& next);
  Result<bool> commit_leader(Deployment& next);
  Result<bool> have_new_workers_reached(WorkerProcess::Phase phase) const;
  void enter(Stage stage, Duration at_least);
  std::optional<Result<>> fail_if_late(std::string_view what) const;

  Children& children_;
  WorkerSupervisor& supervisor_;
  RunnerSupervisor& runner_supervisor_;
  ManagerSupervisor& manager_supervisor_;
  CertificateRelay& certificates_;
  ChildRollout runner_rollout_;
  ChildRollout manager_rollout_;
  std::optional<Migration> migration_;  // for an upgrade to another layout, until adoption
  std::optional<Deployment> next_;      // reset on adoption
  Build build_;
  bool in_place_;
  std::vector<WorkerPtr> asked_;
  Stage stage_ = Stage::preparing;  // used only for an upgraded build
  Countdown stage_time_;
  Countdown deadline_;
};

// Describes the failure of a child that has refused a config or exited.
Error failure_of(const WorkerProcess& worker);

}  // namespace proxyd::master
