#include "process/runner/bulk_change.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/arithmetic.h"

namespace proxyd::runner {
namespace {

using jobs::Reply;
using jobs::State;
namespace op = jobs::op;

uint64_t count_in(const jobs::QueueStats& stats, State state) {
  switch (state) {
    case State::queued: return stats.queued;
    case State::running: return stats.running;
    case State::done: return stats.done;
    case State::dead: return stats.dead;
    case State::cancelled: return stats.cancelled;
  }
  return 0;
}

// The base class for commands that change every job in one state, and report the count.
class BulkChange : public JobCommandExecutor {
 protected:
  BulkChange(Params params, State state) : JobCommandExecutor(std::move(params)), state_(state) {}

  // Called for each queue, with the number of its jobs that are in state().
  virtual void begin(uint64_t jobs) = 0;
  State state() const { return state_; }
  void count(uint64_t changed) { count_ += changed; }

 private:
  void visit_queue() override {
    perform(op::Maintain{}, [this](const Reply& reply) { begin(count_in(reply.stats, state_)); });
  }

  // If any queue failed the result is an error, so that a script cannot mistake a partial change for a
  // complete one.
  Result<Json> make_result() override {
    if (!has_failures()) return Json::object({{"count", count_}, {"state", jobs::name_of(state_)}});
    if (count_ == 0) return Error{describe_failures()};
    return Error{concat(describe_failures(), "; changed at least ", count_, " of the jobs")};
  }

  State state_;
  uint64_t count_ = 0;
};

// Purges jobs, and stops once it has removed as many as there were at the start.
class PurgeJobs final : public BulkChange {
 public:
  PurgeJobs(Params params, State state) : BulkChange(std::move(params), state) {}

 private:
  void begin(uint64_t jobs) override { remove(jobs); }

  void remove(uint64_t jobs_left) {
    if (jobs_left == 0) return next_queue();
    perform(op::Purge{.state = state()}, [this, jobs_left](const Reply& reply) {
      count(reply.count);
      remove(reply.count == 0 ? 0 : subtract_or_zero(jobs_left, reply.count));
    });
  }
};

// Retries the dead jobs one ID at a time, in the order received. Repeatedly taking the first chunk would
// return the oldest jobs forever if they keep dying.
class RetryDeadJobs final : public BulkChange {
 public:
  explicit RetryDeadJobs(Params params) : BulkChange(std::move(params), State::dead) {}

 private:
  // Small pages leave room in the store's queue for clients' operations.
  static constexpr uint32_t kPageSize = op::kChunk / 4;

  struct Cursor {
    WallTime began;
    uint64_t jobs_left = 0;
    WallTime reached;
    std::set<jobs::Id> seen;  // jobs already visited that were received at `reached`
  };

  void begin(uint64_t jobs) override {
    cursor_ = {.began = std::chrono::system_clock::now(), .jobs_left = jobs};
    pending_retries_ = 0;
    read_page();
  }

  void read_page() {
    const auto page_limit = static_cast<uint32_t>(kPageSize + cursor_.seen.size());
    perform(op::List{State::dead, page_limit, cursor_.reached}, [this](const Reply& page) {
      for (const jobs::Job& job : page.jobs) {
        if (advance_to(job.status)) retry(job.status.id);
      }
      if (pending_retries_ == 0) next_queue();
    });
  }

  bool advance_to(const jobs::Status& job) {
    // The time alone cannot end the scan, since a store may use another machine's clock.
    if (job.received > cursor_.began && cursor_.jobs_left == 0) return false;
    if (job.received > cursor_.reached) cursor_.seen.clear();
    cursor_.reached = job.received;
    if (!cursor_.seen.insert(job.id).second) return false;
    if (cursor_.jobs_left > 0) --cursor_.jobs_left;
    return true;
  }

  void retry(const jobs::Id& id) {
    ++pending_retries_;
    perform(op::Retry{id}, [this](const Reply& reply) {
      if (reply.outcome == jobs::Outcome::ok) count(1);
      if (--pending_retries_ == 0) read_page();
    });
  }

  Cursor cursor_;
  uint64_t pending_retries_ = 0;
};

}  // namespace

ExecutorPtr retry_dead_jobs(JobCommandExecutor::Params params) {
  return std::make_shared<RetryDeadJobs>(std::move(params));
}

ExecutorPtr purge_jobs(JobCommandExecutor::Params params, State state) {
  return std::make_shared<PurgeJobs>(std::move(params), state);
}

}  // namespace proxyd::runner
