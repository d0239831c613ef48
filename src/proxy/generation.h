#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "config/config.h"
#include "io/thread_pool.h"

namespace proxyd::proxy {

// A config and all that is worked out from it. It never changes, and belongs to no thread.
struct Snapshot {
  config::Config config;
  std::vector<std::vector<backend::Endpoint>> endpoints;  // for each backend
};

// A snapshot joined to the state that a worker carries from one config to the next. Each request holds the
// one that it began with.
class Generation : Pinned {
 public:
  Generation(std::shared_ptr<Snapshot> snapshot, backend::ServerRegistry& servers, io::ThreadPool& cpu);
  // Hands the snapshot to the pool, since freeing a large one would hold up the loop.
  ~Generation();

  const config::Config& config() const { return snapshot_->config; }
  backend::Backend& backend(size_t index) { return backends_[index]; }

 private:
  std::shared_ptr<Snapshot> snapshot_;
  std::vector<backend::Backend> backends_;
  io::ThreadPool& cpu_;
};

}  // namespace proxyd::proxy
