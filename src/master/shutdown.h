#pragma once

#include <vector>

#include "master/children.h"

namespace proxyd::master {

// Sees every worker out, by ever firmer means, and then stops the loop.
class Shutdown : Pinned {
 public:
  Shutdown(io::Loop& loop, const Children& children) : loop_(loop), children_(children) {}

  bool begun() const { return stage_ != Stage::none; }
  // Gives requests `timeout` to finish.
  void drain(Duration timeout);
  void stop(std::string_view cause);
  // Call it after any change among the children.
  void advance();
  // What was cut short, once the loop has stopped.
  const std::vector<std::string>& losses() const { return losses_; }

 private:
  enum class Stage : uint8_t { none, draining, stopping, killing };

  void escalate();
  void enter(Stage stage, Duration limit);

  io::Loop& loop_;
  const Children& children_;
  Stage stage_ = Stage::none;
  std::string stop_cause_;
  std::vector<WorkerPtr> stopped_;  // kept to count what they closed
  std::vector<std::string> losses_;
  Timer limit_{Callback::to<&Shutdown::escalate>(this)};
};

}  // namespace proxyd::master
