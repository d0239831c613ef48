#pragma once

#include <functional>
#include <memory>

#include "control/worker_protocol.h"
#include "io/thread_pool.h"

namespace proxyd::child {

// For what is so large that freeing it would hold up the loop.
inline void free_off_loop(io::ThreadPool& pool, std::shared_ptr<void> owned) {
  io::Task freeing = pool.submit([owned = std::move(owned)]() mutable { owned.reset(); },
                                 [](const std::exception_ptr& /*thrown*/) {});
  if (freeing) freeing.detach();
}

// A config on its way to being committed. Built::build(wire) makes the product off the loop, and it is freed
// there if it is not taken. Destruction cancels.
template <class Built>
class Preparation : Pinned {
 public:
  using Product = Built;

  Preparation(io::ThreadPool& pool, control::order::Prepare order) : pool_(pool), order_(std::move(order)) {}
  ~Preparation() {
    if (product_) free_off_loop(pool_, std::move(product_));
  }

  // Calls `done` at once if the pool cannot take the work.
  void start(const std::function<void(const Result<>&)>& done) {
    // Shared with the task, which may outlive this.
    const auto built = std::make_shared<Result<Product>>(Error{"it ran out of memory"});
    task_ = pool_.submit([built, wire = std::move(order_.wire)] { *built = Product::build(*wire); },
                         [this, built, done](const std::exception_ptr& /*thrown*/) {
                           if (!*built) return done(built->error());
                           product_ = std::make_shared<Product>(std::move(**built));
                           done({});
                         });
    if (!task_) done(Error{"it cannot start a thread"});
  }

  const control::order::Prepare& order() const { return order_; }
  void replace_logs(os::SharedFd access_log, os::SharedFd error_log) {
    order_.access_log = std::move(access_log);
    order_.error_log = std::move(error_log);
  }
  // Only after success.
  Product take_product() {
    PROXYD_CHECK(product_);
    return std::move(*std::exchange(product_, nullptr));
  }

 private:
  io::ThreadPool& pool_;
  control::order::Prepare order_;
  std::shared_ptr<Product> product_;
  io::Task task_;
};

}  // namespace proxyd::child
