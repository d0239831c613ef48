#pragma once

#include <string_view>

#include "process/master/worker_process.h"

namespace proxyd::master {

// Spaces out the starts of a process that keeps failing at once.
class BackOff {
 public:
  void note_loss(const WorkerProcess& lost);
  void note_early_failure(control::Role role);
  void note_success() { pause_ = {}; }
  // For a new config, which may be the cure.
  void skip() { next_start_ = {}; }

  Instant next_start() const { return next_start_; }

 private:
  Duration pause_{};
  Instant next_start_;
};

}  // namespace proxyd::master
