#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/io/free_off_loop.h"
#include "core/io/thread_pool.h"
#include "services/control/worker_protocol.h"

namespace proxyd::child {

// A config between the Prepare and Commit orders. Built::build(wire) runs on a pool thread, and a product
// that is never taken is freed there too. Destruction cancels the work.
template <class Built>
class Preparation : Pinned {
 public:
  using Product = Built;

  Preparation(io::ThreadPool& pool, control::order::Prepare order) : pool_(pool), order_(std::move(order)) {}
  ~Preparation() {
    if (product_) io::free_off_loop(pool_, std::move(product_));
  }

  // Calls `done` at once if the pool cannot take the work.
  void start(const std::function<void(const Result<>&)>& done) {
    // Shared with the task, which may outlive this object.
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
  void replace_logs(const control::order::Reopen& logs) {
    order_.access_log = logs.access_log;
    order_.error_log = logs.error_log;
    order_.route_logs = logs.route_logs;
  }
  // Call this only after `done` has reported success.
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

inline constexpr const char* kNoDescriptors = "it has run out of file descriptors";

// Starts the Prepare order, replacing any earlier preparation, and sends the outcome to the master through
// `role`.
template <class Built, class Role>
void prepare(std::optional<Preparation<Built>>& preparation, io::ThreadPool& pool,
             control::order::Prepare order, const std::optional<Error>& startup_error, Role& role) {
  namespace notice = control::notice;
  const uint64_t attempt = order.attempt;
  preparation.reset();
  if (startup_error) return role.send_notice(notice::Refused{attempt, startup_error->message});
  if (order.descriptors_lost) return role.send_notice(notice::Refused{attempt, kNoDescriptors});
  preparation.emplace(pool, std::move(order));
  preparation->start([&role, attempt](const Result<>& outcome) {
    if (!outcome) return role.send_notice(notice::Refused{attempt, outcome.error().message});
    role.send_notice(notice::Prepared{attempt});
  });
}

}  // namespace proxyd::child
