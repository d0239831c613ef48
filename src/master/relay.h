#pragma once

#include <functional>
#include <map>

#include "master/supervisor.h"

namespace proxyd::master {

// Has some worker of the current generation answer a question, and turns to another if that one goes or is
// slow. So a question may be acted on more than once.
class Relay : Pinned {
 public:
  // The error's code is ETIMEDOUT if no worker answered.
  using Done = std::function<void(const Result<control::Json>&)>;

  Relay(io::Loop& loop, io::Deferred& changed, const Children& children, const Supervisor& supervisor)
      : loop_(loop), changed_(changed), children_(children), supervisor_(supervisor) {}

  // `done` is called once, from advance().
  void ask(std::string_view topic, control::Json details, Duration patience, Done done);
  // Call it after any change among the children.
  void advance();

 private:
  struct Question {
    control::order::Ask order;
    Instant deadline;
    Done done;
    WorkerPtr asked;  // until order.expiry
  };

  void finish(uint64_t id, const Result<control::Json>& outcome);
  void pursue(Question& question);
  WorkerPtr choose_worker(const WorkerPtr& last) const;
  void on_timer() { loop_.defer(changed_); }

  io::Loop& loop_;
  io::Deferred& changed_;
  const Children& children_;
  const Supervisor& supervisor_;
  std::map<uint64_t, Question> questions_;  // at most one for each command in progress
  // From the clock, since a worker may still answer what the master asked before an exec.
  uint64_t last_id_ = static_cast<uint64_t>(loop_.now().time_since_epoch().count());
  Timer timer_{Callback::to<&Relay::on_timer>(this)};
};

}  // namespace proxyd::master
