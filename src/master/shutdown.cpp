#include "master/shutdown.h"

#include "base/text.h"
#include "master/clock.h"
#include "telemetry/log.h"

namespace proxyd::master {
namespace {

constexpr Duration kIdleGrace = std::chrono::seconds(1);
constexpr Duration kExitLimit = std::chrono::seconds(3);

}  // namespace

void Shutdown::drain(Duration timeout) {
  if (begun()) return;
  for (const WorkerPtr& worker : children_.workers()) worker->drain({.idle_grace = kIdleGrace});
  enter(Stage::draining, timeout);
}

void Shutdown::stop(std::string_view cause) {
  if (stage_ >= Stage::stopping) return;
  stop_cause_ = cause;
  stopped_ = children_.workers();
  for (const WorkerPtr& worker : stopped_) worker->stop();
  enter(Stage::stopping, kExitLimit);
}

void Shutdown::advance() {
  if (!begun() || !children_.workers().empty()) return;
  uint64_t closed = 0;
  for (const WorkerPtr& worker : std::exchange(stopped_, {})) closed += worker->connections_closed();
  if (closed > 0) {
    losses_.push_back(concat(stop_cause_, ": closed ", closed, closed == 1 ? " connection" : " connections"));
    telemetry::log(telemetry::Level::warn, losses_.back());
  }
  loop_.stop();
}

void Shutdown::escalate() {
  if (stage_ == Stage::draining) return stop("shutdown_timeout has passed");
  if (stage_ == Stage::killing) return loop_.stop();  // what is left is stuck in the kernel
  for (const WorkerPtr& worker : children_.workers()) {
    worker->kill("did not exit");
    losses_.push_back(concat("worker ", worker->pid(), ' ', worker->trouble()));
  }
  enter(Stage::killing, kExitLimit);
}

void Shutdown::enter(Stage stage, Duration limit) {
  stage_ = stage;
  loop_.arm_at(limit_, fresh_now() + limit);
  advance();
}

}  // namespace proxyd::master
