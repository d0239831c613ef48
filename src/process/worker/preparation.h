#pragma once

#include <memory>
#include <vector>

#include "frontend/service.h"
#include "process/child/preparation.h"

namespace proxyd::worker {

// The parts of a config that a worker uses, built off the loop.
struct Setup {
  static Result<Setup> build(std::string_view wire);

  std::shared_ptr<frontend::ConfigSnapshot> snapshot;
  std::vector<config::Listener> listeners;
  config::LogLevel log_level{};
  Duration slow_callback{};
  config::Recycle recycle;
};

using Preparation = child::Preparation<Setup>;

}  // namespace proxyd::worker
