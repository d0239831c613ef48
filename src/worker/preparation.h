#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "control/worker_protocol.h"
#include "io/thread_pool.h"
#include "proxy/service.h"

namespace proxyd::worker {

// A config on its way to being committed. Its snapshot is built off the loop, and freed there if it is not
// taken. Destruction cancels.
class Preparation : Pinned {
 public:
  struct Product {
    std::shared_ptr<proxy::Snapshot> snapshot;
    std::vector<config::Listener> listeners;
    config::Log log;
    config::Recycle recycle;
  };

  Preparation(io::ThreadPool& pool, control::order::Prepare order) : pool_(pool), order_(std::move(order)) {}
  ~Preparation();

  // Calls `done` at once if the pool cannot take the work.
  void start(const std::function<void(const Result<>&)>& done);

  const control::order::Prepare& order() const { return order_; }
  void replace_logs(os::SharedFd access_log, os::SharedFd error_log) {
    order_.access_log = std::move(access_log);
    order_.error_log = std::move(error_log);
  }
  // Only after success.
  Product take_product();

 private:
  io::ThreadPool& pool_;
  control::order::Prepare order_;
  Product product_;
  io::Task task_;
};

}  // namespace proxyd::worker
