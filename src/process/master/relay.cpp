#include "process/master/relay.h"

#include <cerrno>
#include <tuple>

#include "process/master/clock.h"
#include "services/control/job_command.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

constexpr Duration kWorkersTurn = std::chrono::milliseconds(400);
constexpr Duration kTick = std::chrono::milliseconds(50);

}  // namespace

uint64_t Relay::ask(std::string_view topic, control::Json details, Duration patience, Done done) {
  const uint64_t id = ++last_id_;
  questions_[id] = {.order = {.id = id, .topic = std::string(topic), .details = std::move(details)},
                    .patience = patience,
                    .done = std::move(done)};
  loop_.defer(changed_);
  return id;
}

void Relay::ask_in(SegmentId segment, std::string_view topic, control::Json details, Duration patience,
                   Done done) {
  const uint64_t id = ask(topic, std::move(details), patience, std::move(done));
  questions_[id].segment = segment;
}

void Relay::advance() {
  for (const WorkerPtr& worker : children_.all()) {
    for (const control::notice::Answer& answer : worker->take_answers()) finish(answer.id, answer.outcome);
  }
  for (auto next = questions_.begin(); next != questions_.end();) {
    Question& question = (next++)->second;
    if (question.order.topic == control::topic::kJobs) {
      pursue_runner(question);
    } else if (question.waited.elapsed() < question.patience) {
      pursue(question);
    } else {
      finish(question.order.id, Error{"no worker answered in time", ETIMEDOUT});
    }
  }
  if (!questions_.empty()) loop_.arm_at(timer_, fresh_now() + kTick);
}

void Relay::finish(uint64_t id, const Result<control::Json>& outcome) {
  const auto question = questions_.extract(id);
  if (!question) return;
  question.mapped().done(outcome);
  loop_.defer(changed_);
}

void Relay::pursue(Question& question) {
  if (question.asked && question.asked->phase() != Phase::gone && fresh_now() < question.order.expiry) return;
  question.asked = choose_worker(question);
  if (!question.asked && question.segment)
    return finish(question.order.id, Error{"no worker is left", ESRCH});
  if (!question.asked) return;
  question.order.expiry = fresh_now() + std::min(kWorkersTurn, question.patience - question.waited.elapsed());
  question.asked->ask(question.order);
}

void Relay::pursue_runner(Question& question) {
  const uint64_t id = question.order.id;
  const Duration left = question.patience - question.waited.elapsed();
  if (left <= Duration()) return finish(id, Error{"the job runner did not answer in time", ETIMEDOUT});
  if (question.asked && question.asked->phase() != Phase::gone && question.asked->phase() != Phase::draining)
    return;
  if (!supervisor_.generation().has_jobs()) return finish(id, Error{std::string(control::kNoJobQueues)});
  const WorkerPtr& runner = runner_keeper_.current();
  if (!runner || runner->generation() == 0 || runner == question.asked) return;
  question.asked = runner;
  question.order.expiry = fresh_now() + left;
  runner->ask(question.order);
}

WorkerPtr Relay::choose_worker(const Question& question) const {
  const uint64_t current = supervisor_.generation().number;
  const auto can_answer = [&](const WorkerProcess& worker) {
    if (!question.segment) return worker.generation() == current;
    return worker.segment() == question.segment && worker.generation() != 0;
  };
  // The newest config comes first, since an older one may lack what the question names.
  const auto drawbacks = [&](const WorkerPtr& worker) {
    return std::tuple(UINT64_MAX - worker->generation(), worker == question.asked, worker->is_pondering(),
                      worker->owes_report(), worker->is_retired());
  };
  WorkerPtr best;
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->phase() == Phase::gone || !can_answer(*worker)) continue;
    if (!best || drawbacks(worker) < drawbacks(best)) best = worker;
  }
  return best;
}

}  // namespace proxyd::master
