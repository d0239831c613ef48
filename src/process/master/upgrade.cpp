#include "process/master/upgrade.h"

#include "core/base/text.h"
#include "process/master/probe.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

Upgrade::Upgrade(const MasterContext& parts, Relaunch& relaunch)
    : relaunch_(relaunch), probed_(os::FileStamp::of_program(relaunch.origin().path)) {
  const Result<os::Fd> state = probed_ ? relaunch.snapshot() : probed_.error();
  const Origin& origin = relaunch.origin();
  probe_ = state ? Probe::start(parts, origin.path, origin.arguments, *state)
                 : std::make_unique<Refusal>(state.error());
}

std::optional<Result<>> Upgrade::advance() {
  if (probe_) {
    auto outcome = probe_->advance();
    if (!outcome || !*outcome) return outcome;
    probe_.reset();
    since_probe_ = {};
  }
  const auto rested = relaunch_.await_rest(since_probe_.elapsed());
  if (!rested) return rested.error();
  if (!*rested) return std::nullopt;
  const std::string& path = relaunch_.origin().path;
  telemetry::log(telemetry::Level::info, concat("upgrading to ", path));
  const auto present = os::FileStamp::of_program(path);
  if (!present || *present != *probed_) return Error{"it changed while it was being tried"};
  return relaunch_.go_forward();
}

Takeover::Takeover(const MasterContext& parts, Relaunch& relaunch, Result<Generation> next, WayBack way_back)
    : relaunch_(relaunch), way_back_(std::move(way_back)), failure_(next.error()) {
  if (next) rollout_.emplace(parts, std::move(*next), Rollout::Build::unproven);
}

std::optional<Result<>> Takeover::advance() {
  if (rollout_) {
    auto outcome = rollout_->advance();
    if (!outcome || rollout_->adopted()) return outcome;
    failure_ = outcome->error();
    since_failure_ = {};
    rollout_.reset();
  }
  const auto rested = relaunch_.await_rest(since_failure_.elapsed());
  if (!rested)
    return Error{concat(failure_.message, "; the new master stays, since ", rested.error().message)};
  if (!*rested) return std::nullopt;
  return relaunch_.go_back(way_back_, failure_);
}

}  // namespace proxyd::master
