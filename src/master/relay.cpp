#include "master/relay.h"

#include <cerrno>
#include <tuple>

#include "control/job_command.h"
#include "master/clock.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

constexpr Duration kWorkersTurn = std::chrono::milliseconds(400);
constexpr Duration kTick = std::chrono::milliseconds(50);

}  // namespace

void Relay::ask(std::string_view topic, control::Json details, Duration patience, Done done) {
  const uint64_t id = ++last_id_;
  questions_[id] = {.order = {.id = id, .topic = std::string(topic), .details = std::move(details)},
                    .deadline = fresh_now() + patience,
                    .done = std::move(done)};
  loop_.defer(changed_);
}

void Relay::advance() {
  for (const WorkerPtr& worker : children_.all()) {
    for (const control::notice::Answer& answer : worker->take_answers()) finish(answer.id, answer.outcome);
  }
  for (auto next = questions_.begin(); next != questions_.end();) {
    Question& question = (next++)->second;
    if (question.order.topic == control::topic::kJobs) {
      pursue_runner(question);
    } else if (fresh_now() < question.deadline) {
      pursue(question);
    } else {
      finish(question.order.id, Error{"no worker answered in time", ETIMEDOUT});
    }
  }
  if (!questions_.empty()) loop_.arm_at(timer_, fresh_now() + kTick);
}

void Relay::finish(uint64_t id, const Result<control::Json>& outcome) {
  const auto question = questions_.extract(id);
  if (question) question.mapped().done(outcome);
}

void Relay::pursue(Question& question) {
  if (question.asked && question.asked->phase() != Phase::gone && fresh_now() < question.order.expiry) return;
  question.asked = choose_worker(question.asked);
  if (!question.asked) return;
  question.order.expiry = std::min(fresh_now() + kWorkersTurn, question.deadline);
  question.asked->ask(question.order);
}

void Relay::pursue_runner(Question& question) {
  const uint64_t id = question.order.id;
  if (fresh_now() >= question.deadline)
    return finish(id, Error{"the job runner did not answer in time", ETIMEDOUT});
  if (question.asked && question.asked->phase() != Phase::gone && question.asked->phase() != Phase::draining)
    return;
  if (!supervisor_.generation().has_jobs()) return finish(id, Error{std::string(control::kNoJobQueues)});
  const WorkerPtr& runner = runner_keeper_.current();
  if (!runner || runner->generation() == 0 || runner == question.asked) return;
  question.asked = runner;
  question.order.expiry = question.deadline;
  runner->ask(question.order);
}

WorkerPtr Relay::choose_worker(const WorkerPtr& last) const {
  const auto drawbacks = [&last](const WorkerPtr& worker) {
    return std::tuple(worker == last, worker->is_pondering(), worker->owes_report(), worker->is_retired());
  };
  WorkerPtr best;
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->phase() == Phase::gone || worker->generation() != supervisor_.generation().number) continue;
    if (!best || drawbacks(worker) < drawbacks(best)) best = worker;
  }
  return best;
}

}  // namespace proxyd::master
