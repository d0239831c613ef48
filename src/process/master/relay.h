#pragma once

#include <functional>
#include <map>

#include "process/master/runner_keeper.h"

namespace proxyd::master {

// For topic::kJobs, whose answer may wait for a busy disk or a distant Redis.
inline constexpr Duration kPatienceForJobs = std::chrono::minutes(5);

// Has some worker of the current generation answer a question, and turns to another if that one goes or is
// slow. So a question may be acted on more than once. One about jobs goes to the current job runner instead,
// and to the next only if that one goes or retires without an answer.
class Relay : Pinned {
 public:
  // The error's code is ETIMEDOUT if no worker answered.
  using Done = std::function<void(const Result<control::Json>&)>;

  Relay(io::Loop& loop, io::Deferred& changed, const Children& children, const Supervisor& supervisor,
        const RunnerKeeper& runner_keeper)
      : loop_(loop),
        changed_(changed),
        children_(children),
        supervisor_(supervisor),
        runner_keeper_(runner_keeper) {}

  // `done` is called once, from advance(), unless the question is withdrawn by the ID that this returns.
  uint64_t ask(std::string_view topic, control::Json details, Duration patience, Done done);
  // Asks a worker of `segment` instead, whatever its generation. The code is ESRCH if none is left.
  void ask_in(SegmentId segment, std::string_view topic, control::Json details, Duration patience, Done done);
  void withdraw(uint64_t id) { questions_.erase(id); }
  // Call it after any change among the children.
  void advance();

 private:
  struct Question {
    control::order::Ask order;
    Duration patience{};
    Done done;
    std::optional<SegmentId> segment;
    Stopwatch waited;
    WorkerPtr asked;  // until order.expiry
  };

  void finish(uint64_t id, const Result<control::Json>& outcome);
  void pursue(Question& question);
  void pursue_runner(Question& question);
  WorkerPtr choose_worker(const Question& question) const;
  void on_timer() { loop_.defer(changed_); }

  io::Loop& loop_;
  io::Deferred& changed_;
  const Children& children_;
  const Supervisor& supervisor_;
  const RunnerKeeper& runner_keeper_;
  std::map<uint64_t, Question> questions_;  // at most one for each command in progress
  // From the clock, since a worker may still answer what the master asked before an exec.
  uint64_t last_id_ = static_cast<uint64_t>(loop_.now().time_since_epoch().count());
  Timer timer_{Callback::to<&Relay::on_timer>(this)};
};

}  // namespace proxyd::master
