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

class BulkChange : public JobCommandExecutor {
 protected:
  BulkChange(Params params, State state) : JobCommandExecutor(std::move(params)), state_(state) {}

  // For each queue, with the number of its jobs that are in state().
  virtual void begin(uint64_t jobs) = 0;
  State state() const { return state_; }
  void count(uint64_t changed) { count_ += changed; }

 private:
  void visit_queue() override {
    perform(op::Maintain{}, [this](const Reply& reply) { begin(count_in(reply.stats, state_)); });
  }

  // A script must not take a change that missed a queue for a whole one.
  Result<Json> conclude() override {
    if (!has_failures()) return Json::object({{"count", count_}, {"state", jobs::name_of(state_)}});
    if (count_ == 0) return Error{describe_failures()};
    return Error{concat(describe_failures(), "; changed at least ", count_, " of the jobs")};
  }

  State state_;
  uint64_t count_ = 0;
};

// Stops at the number of jobs that there were at the start.
class Purging final : public BulkChange {
 public:
  Purging(Params params, State state) : BulkChange(std::move(params), state) {}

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

// Walks the dead jobs in the order received, and revives each by its ID. Asking for any chunk of them would
// give the oldest again and again, if they keep dying.
class Revival final : public BulkChange {
 public:
  explicit Revival(Params params) : BulkChange(std::move(params), State::dead) {}

 private:
  // Leaves room at the desk for clients.
  static constexpr uint32_t kPage = op::kChunk / 4;

  struct Walk {
    WallTime began;
    uint64_t jobs_left = 0;
    WallTime reached;
    std::set<jobs::Id> seen;  // of those received at `reached`
  };

  void begin(uint64_t jobs) override {
    walk_ = {.began = std::chrono::system_clock::now(), .jobs_left = jobs};
    awaited_ = 0;
    read_page();
  }

  void read_page() {
    const auto most = static_cast<uint32_t>(kPage + walk_.seen.size());
    perform(op::List{State::dead, most, walk_.reached}, [this](const Reply& page) {
      for (const jobs::Job& job : page.jobs) {
        if (step_to(job.status)) revive(job.status.id);
      }
      if (awaited_ == 0) next_queue();
    });
  }

  bool step_to(const jobs::Status& job) {
    // The time alone cannot end the walk, since a store may have a clock of its own.
    if (job.received > walk_.began && walk_.jobs_left == 0) return false;
    if (job.received > walk_.reached) walk_.seen.clear();
    walk_.reached = job.received;
    if (!walk_.seen.insert(job.id).second) return false;
    if (walk_.jobs_left > 0) --walk_.jobs_left;
    return true;
  }

  void revive(const jobs::Id& id) {
    ++awaited_;
    perform(op::Retry{id}, [this](const Reply& reply) {
      if (reply.outcome == jobs::Outcome::ok) count(1);
      if (--awaited_ == 0) read_page();
    });
  }

  Walk walk_;
  uint64_t awaited_ = 0;
};

}  // namespace

ExecutorPtr retry_dead_jobs(JobCommandExecutor::Params params) {
  return std::make_shared<Revival>(std::move(params));
}

ExecutorPtr purge_jobs(JobCommandExecutor::Params params, State state) {
  return std::make_shared<Purging>(std::move(params), state);
}

}  // namespace proxyd::runner
