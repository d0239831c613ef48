#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/text.h"
#include "handlers/jobs/operations.h"
#include "services/control/json.h"

namespace proxyd::runner {

// The base class for executing one `proxyctl jobs` command (a control::JobCommand), one queue after another.
// The callbacks of its pending operations keep it alive.
class JobCommandExecutor : Pinned, public std::enable_shared_from_this<JobCommandExecutor> {
 public:
  struct Params {
    jobs::JobApi& api;
    std::vector<std::string> queues;  // at least one
    std::function<void(Result<Json>)> done;
  };

  virtual ~JobCommandExecutor() = default;
  void start() { visit_queue(); }

 protected:
  explicit JobCommandExecutor(Params params) : params_(std::move(params)) {}

  // Works on queue(), and must eventually call next_queue() or finish().
  virtual void visit_queue() = 0;
  // Called after the last queue.
  virtual Result<Json> make_result() = 0;
  // The error's message names the queue. By default the failure is recorded, and the command moves on to the
  // next queue.
  virtual void on_store_failed(const Error& error) {
    failures_.push_back(error.message);
    next_queue();
  }

  bool has_failures() const { return !failures_.empty(); }
  bool has_only_failures() const { return failures_.size() == params_.queues.size(); }
  std::string describe_failures() const {
    std::string text;
    for (const std::string& failure : failures_) text += concat(text.empty() ? "" : "; ", failure);
    return text;
  }
  // Adds the failures to `result` as warnings, each starting with `prefix`.
  Json with_warnings(Json result, std::string_view prefix) const;

  const std::string& queue() const { return params_.queues[position_]; }
  std::string scope() const { return params_.queues.size() == 1 ? concat("queue ", queue()) : "any queue"; }

  void perform(jobs::Operation operation, std::function<void(const jobs::Reply&)> then);

  void next_queue();

  void finish(Result<Json> outcome);

 private:
  Params params_;
  size_t position_ = 0;
  std::vector<std::string> failures_;
};

using ExecutorPtr = std::shared_ptr<JobCommandExecutor>;

}  // namespace proxyd::runner
