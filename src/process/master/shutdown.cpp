#include "process/master/shutdown.h"

#include "core/base/text.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

constexpr Duration kIdleGrace = std::chrono::seconds(1);
constexpr Duration kExitLimit = std::chrono::seconds(3);

}  // namespace

void Shutdown::drain(Duration timeout) {
  if (begun()) return;
  for (const WorkerPtr& worker : children_.workers()) worker->drain({.idle_grace = kIdleGrace});
  runner_supervisor_.wind_down();
  runner_supervisor_.reconcile();
  enter(Stage::draining, timeout);
}

void Shutdown::stop(std::string_view cause) {
  if (stage_ >= Stage::stopping) return;
  stop_cause_ = cause;
  runner_supervisor_.stop_supervising();
  stopped_ = children_.all();
  std::erase(stopped_, runner_supervisor_.current());
  for (const WorkerPtr& worker : stopped_) worker->stop();
  enter(Stage::stopping, kExitLimit);
}

void Shutdown::advance() {
  if (stage_ == Stage::stopping) stop_last_runner();
  if (!begun() || !children_.all().empty()) return;
  count_losses(control::Role::worker, "closed", "connection", "connections");
  count_losses(control::Role::runner, "cut", "job delivery", "job deliveries");
  stopped_.clear();
  loop_.stop();
}

// The current runner stops last, since retired runners return their jobs through it.
void Shutdown::stop_last_runner() {
  const WorkerPtr& runner = runner_supervisor_.current();
  if (!runner || runner->phase() == WorkerProcess::Phase::gone || !runner_supervisor_.retired().empty())
    return;
  stopped_.push_back(runner);
  runner->stop();
  escalation_.cancel();
  limit_.start(kExitLimit);
}

void Shutdown::count_losses(control::Role role, std::string_view verb, std::string_view one,
                            std::string_view many) {
  uint64_t count = 0;
  for (const WorkerPtr& child : stopped_) count += child->role() == role ? child->connections_closed() : 0;
  if (count == 0) return;
  losses_.push_back(concat(stop_cause_, ": ", verb, ' ', count, ' ', count == 1 ? one : many));
  telemetry::log(telemetry::Level::warn, losses_.back());
}

void Shutdown::escalate() {
  if (stage_ == Stage::draining) return stop("shutdown_timeout has passed");
  if (stage_ == Stage::killing) return loop_.stop();  // the remaining children are stuck in the kernel
  for (const WorkerPtr& worker : children_.all()) {
    worker->kill("did not exit");
    losses_.push_back(concat(worker->name(), ' ', worker->failure()));
  }
  enter(Stage::killing, kExitLimit);
}

void Shutdown::enter(Stage stage, Duration limit) {
  stage_ = stage;
  escalation_.cancel();
  limit_.start(limit);
  advance();
}

}  // namespace proxyd::master
