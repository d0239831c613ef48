#pragma once

#include <memory>
#include <vector>

#include "child/preparation.h"
#include "proxy/service.h"

namespace proxyd::worker {

// What a worker needs of a config.
struct Setup {
  static Result<Setup> build(std::string_view wire);

  std::shared_ptr<proxy::Snapshot> snapshot;
  std::vector<config::Listener> listeners;
  config::Log log;
  config::Recycle recycle;
};

using Preparation = child::Preparation<Setup>;

}  // namespace proxyd::worker
