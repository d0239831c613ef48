#include "process/master/upgrade.h"

#include "core/base/text.h"
#include "process/master/preflight.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

Upgrade::Upgrade(const MasterContext& context, Reexec& reexec)
    : reexec_(reexec), checked_binary_(os::FileStamp::of_program(reexec.start_command().path)) {
  const Result<os::Fd> state = checked_binary_ ? reexec.snapshot() : checked_binary_.error();
  const StartCommand& start_command = reexec.start_command();
  preflight_ = state ? Preflight::start(context, start_command.path, start_command.arguments, *state)
                     : std::make_unique<FailedProcedure>(state.error());
}

std::optional<Result<>> Upgrade::advance() {
  if (preflight_) {
    auto outcome = preflight_->advance();
    if (!outcome || !*outcome) return outcome;
    preflight_.reset();
    since_preflight_ = {};
  }
  const auto quiescent = reexec_.await_quiescence(since_preflight_.elapsed());
  if (!quiescent) return quiescent.error();
  if (!*quiescent) return std::nullopt;
  const std::string& path = reexec_.start_command().path;
  telemetry::log(telemetry::Level::info, concat("upgrading to ", path));
  const auto present = os::FileStamp::of_program(path);
  if (!present || *present != *checked_binary_) return Error{"it changed while it was being tried"};
  return reexec_.exec_new_build();
}

Takeover::Takeover(const MasterContext& context, Reexec& reexec, Result<Deployment> next, Rollback rollback)
    : reexec_(reexec), rollback_(std::move(rollback)), failure_(next.error()) {
  if (next) rollout_.emplace(context, std::move(*next), Rollout::Build::upgraded);
}

std::optional<Result<>> Takeover::advance() {
  if (rollout_) {
    auto outcome = rollout_->advance();
    if (!outcome || rollout_->adopted()) return outcome;
    failure_ = outcome->error();
    since_failure_ = {};
    rollout_.reset();
  }
  const auto quiescent = reexec_.await_quiescence(since_failure_.elapsed());
  if (!quiescent)
    return Error{concat(failure_.message, "; the new master stays, since ", quiescent.error().message)};
  if (!*quiescent) return std::nullopt;
  return reexec_.exec_old_build(rollback_, failure_);
}

}  // namespace proxyd::master
