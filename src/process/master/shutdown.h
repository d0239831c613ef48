#pragma once

#include <vector>

#include "process/master/countdown.h"
#include "process/master/runner_supervisor.h"

namespace proxyd::master {

// Ends every child, escalating from drain to stop to kill, and then stops the loop.
class Shutdown : Pinned {
 public:
  Shutdown(io::Loop& loop, const Children& children, RunnerSupervisor& runner_supervisor)
      : loop_(loop), children_(children), runner_supervisor_(runner_supervisor) {}

  bool begun() const { return stage_ != Stage::none; }
  // Gives requests and deliveries `timeout` to finish.
  void drain(Duration timeout);
  void stop(std::string_view cause);
  // Call this whenever a child's state may have changed.
  void advance();
  // Describes the work that was cut short. Valid once the loop has stopped.
  const std::vector<std::string>& losses() const { return losses_; }

 private:
  enum class Stage : uint8_t { none, draining, stopping, killing };

  void stop_last_runner();
  void count_losses(control::Role role, std::string_view verb, std::string_view one, std::string_view many);
  void escalate();
  void enter(Stage stage, Duration limit);

  io::Loop& loop_;
  const Children& children_;
  RunnerSupervisor& runner_supervisor_;
  Stage stage_ = Stage::none;
  std::string stop_cause_;
  std::vector<WorkerPtr> stopped_;  // kept to count the connections that they closed
  std::vector<std::string> losses_;
  io::Deferred escalation_{Callback::to<&Shutdown::escalate>(this)};
  Countdown limit_{loop_, escalation_};
};

}  // namespace proxyd::master
