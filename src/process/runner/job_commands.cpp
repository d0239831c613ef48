#include "process/runner/job_commands.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/wording.h"
#include "core/base/encoding.h"
#include "core/base/text.h"
#include "handlers/jobs/status_json.h"
#include "process/runner/bulk_change.h"
#include "process/runner/job_command_executor.h"
#include "process/runner/prefix_search.h"
#include "services/control/choices.h"
#include "services/control/job_command.h"
#include "services/control/worker_protocol.h"

namespace proxyd::runner {
namespace {

using control::JobCommand;
using jobs::Outcome;
using jobs::Reply;
using jobs::State;
namespace op = jobs::op;

std::string printable(std::string_view text) {
  constexpr size_t kMaxLength = 256;
  return concat(printable_ascii(text.substr(0, kMaxLength)), text.size() > kMaxLength ? "..." : "");
}

Json describe_job(std::string_view queue, jobs::Status status) {
  status.error = printable(status.error);
  Json job = jobs::to_json(status);
  job["queue"] = queue;
  job["request"] = printable(status.summary);
  return job;
}

// An upper bound on the job's size as JSON text. Escaping at most doubles printable text.
size_t max_json_size(const Json& job) {
  constexpr size_t kOtherMembers = 400;
  return kOtherMembers + 2 * (json::text(job, "request").size() + json::text(job, "error").size());
}

// Lists jobs, up to a limit on their number and on the size of the reply.
class ListJobs final : public JobCommandExecutor {
 public:
  ListJobs(Params params, std::optional<State> state, uint64_t limit)
      : JobCommandExecutor(std::move(params)), state_(state), limit_(std::min(limit, kMaxJobs)) {}

 private:
  static constexpr uint64_t kMaxJobs = 5000;
  static constexpr size_t kMaxBytes = control::kNoticeLimits.bytes / 4 * 3;

  void visit_queue() override {
    // Ask for one extra job, to learn whether there are more.
    const auto page_limit = static_cast<uint32_t>(has_more_ ? 0 : limit_ - jobs_.size() + 1);
    perform(op::List{state_, page_limit}, [this](const Reply& reply) { take(reply); });
  }

  // The other queues are visited even when the listing is full, so that it names each store that is down.
  void take(const Reply& reply) {
    for (const jobs::Job& job : reply.jobs) {
      has_more_ = jobs_.size() == limit_ || bytes_ > kMaxBytes;
      if (has_more_) break;
      jobs_.push_back(describe_job(queue(), job.status));
      bytes_ += max_json_size(jobs_.back());
    }
    next_queue();
  }

  Result<Json> make_result() override {
    if (has_only_failures()) return Error{describe_failures()};
    Json listing = Json::object({{"more", has_more_}});
    listing["jobs"] = std::move(jobs_);
    return with_warnings(std::move(listing), "cannot list ");
  }

  std::optional<State> state_;
  uint64_t limit_;
  Json jobs_ = Json::array();
  size_t bytes_ = 0;
  bool has_more_ = false;
};

// What to do with a job once it is found.
struct Change {
  jobs::Operation operation;
  std::string_view rule;  // the explanation if the job is in the wrong state
};

// Finds one job by its ID, and shows or changes it. The search only reads, so a store that fails during the
// search leaves no doubt about whether the job was changed.
class FindJob final : public JobCommandExecutor {
 public:
  FindJob(Params params, jobs::Id id, std::optional<Change> change)
      : JobCommandExecutor(std::move(params)), id_(id), change_(std::move(change)) {}

 private:
  void visit_queue() override {
    perform(op::Get{id_}, [this](const Reply& reply) {
      if (reply.outcome != Outcome::ok || reply.jobs.empty()) return next_queue();
      found_ = reply.jobs.front().status;
      if (!change_) return finish(describe_job(queue(), *found_));
      perform(change_->operation, [this](const Reply& changed) { finish(describe_change(changed)); });
    });
  }

  Result<Json> describe_change(const Reply& reply) const {
    if (reply.outcome == Outcome::unknown) return Error{concat("job ", id_.text(), " has just been removed")};
    jobs::Status status = reply.jobs.empty() ? *found_ : reply.jobs.front().status;
    if (reply.outcome == Outcome::ok) return describe_job(queue(), status);
    // Only a purge can return a conflict without a status, and only for a running job.
    if (reply.jobs.empty()) status.state = State::running;
    return Error{concat("job ", id_.text(), " is ", jobs::name_of(status.state), "; ", change_->rule)};
  }

  void on_store_failed(const Error& error) override {
    if (found_) return finish(Error{concat(error.message, "; the job may or may not have been changed")});
    JobCommandExecutor::on_store_failed(error);
  }

  Result<Json> make_result() override {
    if (has_failures()) return Error{concat("cannot look for job ", id_.text(), " in ", describe_failures())};
    return Error{concat("there is no job ", id_.text(), " in ", scope())};
  }

  jobs::Id id_;
  std::optional<Change> change_;
  std::optional<jobs::Status> found_;
};

Result<std::vector<std::string>> choose_queues(const std::string& name, const config::Config& config) {
  std::vector<std::string> all;
  for (const config::JobQueue& queue : config.jobs) all.push_back(queue.name);
  if (all.empty()) return Error{std::string(control::kNoJobQueues)};
  if (name.empty()) return all;
  if (std::ranges::find(all, name) != all.end()) return std::vector{name};
  return Error{
      concat("there is no job queue ", config::quote(name), "; ", control::offer_choices(name, all))};
}

Result<ExecutorPtr> make_single_job_executor(const JobCommand& command, JobCommandExecutor::Params params) {
  if (std::string prefix = id_prefix_in(command.id); command.action == "show" && !prefix.empty())
    return find_job_by_prefix(std::move(params), std::move(prefix), describe_job);
  const auto id = jobs::Id::parse(command.id);
  if (!id) {
    return Error{concat("there is no job ", config::quote(command.id), "; an ID is ", jobs::Id::kLength,
                        " hexadecimal digits")};
  }
  std::optional<Change> change;
  if (command.action == "retry") change = {op::Retry{*id}, "only a dead or queued job can be retried"};
  if (command.action == "cancel") change = {op::Cancel{*id}, "only a queued job can be cancelled"};
  if (command.action == "purge") change = {op::Purge{id}, "it can be purged once its attempt has ended"};
  if (!change && command.action != "show") return Error{"this daemon has no such jobs command"};
  return ExecutorPtr(std::make_shared<FindJob>(std::move(params), *id, std::move(change)));
}

Result<ExecutorPtr> make_executor(const JobCommand& command, JobCommandExecutor::Params params) {
  if (!command.id.empty()) return make_single_job_executor(command, std::move(params));
  const std::optional<State> state = jobs::state_named(command.state);
  if (!state && !command.state.empty()) return Error{concat("no job is ever ", config::quote(command.state))};
  if (command.action == "list")
    return ExecutorPtr(std::make_shared<ListJobs>(std::move(params), state, command.limit));
  if (command.action == "retry") return retry_dead_jobs(std::move(params));
  if (command.action != "purge") return Error{"this daemon has no such jobs command"};
  if (state == State::running) return Error{"running jobs cannot be purged"};
  return purge_jobs(std::move(params), state.value_or(State::dead));
}

}  // namespace

void run_job_command(const Json& details, const config::Config& config, jobs::JobApi& api,
                     std::function<void(Result<Json>)> done) {
  const JobCommand command = JobCommand::from_json(details);
  auto queues = choose_queues(command.queue, config);
  if (!queues) return done(queues.error());
  const JobCommandExecutor::Params params{api, std::move(*queues), std::move(done)};
  const auto executor = make_executor(command, params);
  if (!executor) return params.done(executor.error());
  (*executor)->start();
}

}  // namespace proxyd::runner
