#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/pinned.h"
#include "base/text.h"
#include "control/json.h"
#include "jobs/operations.h"

namespace proxyd::runner {

// One `proxyctl jobs` command, which visits its queues in turn. The operations that it has at the desk own
// it.
class Errand : Pinned, public std::enable_shared_from_this<Errand> {
 public:
  struct Brief {
    jobs::Desk& desk;
    std::vector<std::string> queues;  // at least one
    std::function<void(Result<control::Json>)> done;
  };

  virtual ~Errand() = default;
  void start() { visit_queue(); }

 protected:
  explicit Errand(Brief brief) : brief_(std::move(brief)) {}

  // Leads to next_queue() or finish().
  virtual void visit_queue() = 0;
  // After the last queue.
  virtual Result<control::Json> conclude() = 0;
  // The message names the queue.
  virtual void on_store_failed(const Error& error) { finish(error); }

  const std::string& queue() const { return brief_.queues[position_]; }
  std::string scope() const { return brief_.queues.size() == 1 ? concat("queue ", queue()) : "any queue"; }

  void perform(jobs::Operation operation, std::function<void(const jobs::Reply&)> then) {
    auto done = [self = shared_from_this(), then = std::move(then)](const Result<jobs::Reply>& reply) {
      if (!self->brief_.done) return;
      if (reply) return then(*reply);
      self->on_store_failed(reply.error());
    };
    brief_.desk.perform(queue(), std::move(operation), std::move(done));
  }

  void next_queue() {
    if (position_ + 1 == brief_.queues.size()) return finish(conclude());
    ++position_;
    visit_queue();
  }

  void finish(Result<control::Json> outcome) { std::exchange(brief_.done, nullptr)(std::move(outcome)); }

 private:
  Brief brief_;
  size_t position_ = 0;
};

using ErrandPtr = std::shared_ptr<Errand>;

}  // namespace proxyd::runner
