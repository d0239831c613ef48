#include "process/runner/job_command_executor.h"

#include <nlohmann/json.hpp>

namespace proxyd::runner {

Json JobCommandExecutor::with_warnings(Json result, std::string_view prefix) const {
  Json warnings = Json::array();
  for (const std::string& failure : failures_) warnings.push_back(concat(prefix, failure));
  if (has_failures()) result["warnings"] = std::move(warnings);
  return result;
}

void JobCommandExecutor::perform(jobs::Operation operation, std::function<void(const jobs::Reply&)> then) {
  auto done = [self = shared_from_this(), position = position_,
               then = std::move(then)](const Result<jobs::Reply>& reply) {
    // Ignore late replies from a queue that the command has left after a failure.
    if (!self->params_.done || self->position_ != position) return;
    if (reply) return then(*reply);
    self->on_store_failed(reply.error());
  };
  params_.api.perform(queue(), std::move(operation), std::move(done));
}

void JobCommandExecutor::next_queue() {
  if (position_ + 1 == params_.queues.size()) return finish(make_result());
  ++position_;
  visit_queue();
}

void JobCommandExecutor::finish(Result<Json> outcome) {
  std::exchange(params_.done, nullptr)(std::move(outcome));
}

}  // namespace proxyd::runner
