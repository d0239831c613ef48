#pragma once

#include <string_view>

#include "process/master/worker_process.h"

namespace proxyd::master {

// Delays the restarts of a process that keeps failing right after it starts.
class BackOff {
 public:
  void note_loss(const WorkerProcess& lost);
  void note_early_failure(control::Role role);
  void note_success() { pause_ = {}; }
  // Allows an immediate start. Call this for a new config, which may fix the failure.
  void skip() { next_start_ = {}; }

  Instant next_start() const { return next_start_; }

 private:
  Duration pause_{};
  Instant next_start_;
};

}  // namespace proxyd::master
