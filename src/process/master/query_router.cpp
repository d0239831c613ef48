#include "process/master/query_router.h"

#include <cerrno>
#include <nlohmann/json.hpp>
#include <tuple>

#include "core/base/text.h"
#include "process/master/clock.h"
#include "services/control/job_command.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

constexpr Duration kTimeoutPerWorker = std::chrono::milliseconds(400);
constexpr Duration kTick = std::chrono::milliseconds(50);

}  // namespace

uint64_t QueryRouter::ask(std::string_view topic, Json details, Duration timeout, Done done) {
  const uint64_t id = ++last_id_;
  pending_[id] = {
      .order = {.id = id, .topic = std::string(topic), .details = json::share(std::move(details))},
      .timeout = timeout,
      .done = std::move(done)};
  loop_.defer(changed_);
  return id;
}

void QueryRouter::ask_in(SegmentId segment, std::string_view topic, Json details, Duration timeout,
                         Done done) {
  const uint64_t id = ask(topic, std::move(details), timeout, std::move(done));
  pending_[id].segment = segment;
}

void QueryRouter::advance() {
  for (const WorkerPtr& worker : children_.all()) {
    for (const control::notice::Answer& answer : worker->take_answers())
      finish(answer.id, answer.outcome ? Result<Json>(**answer.outcome) : answer.outcome.error());
  }
  for (auto next = pending_.begin(); next != pending_.end();) {
    Query& query = (next++)->second;
    if (query.order.topic == control::topic::kJobs) {
      route_to_runner(query);
    } else if (query.order.topic == control::topic::kRenew) {
      route_to_manager(query);
    } else if (query.waited.elapsed() < query.timeout) {
      route_to_worker(query);
    } else {
      finish(query.order.id, Error{"no worker answered in time", ETIMEDOUT});
    }
  }
  if (!pending_.empty()) loop_.arm_at(timer_, fresh_now() + kTick);
}

void QueryRouter::finish(uint64_t id, const Result<Json>& outcome) {
  const auto query = pending_.extract(id);
  if (!query) return;
  query.mapped().done(outcome);
  loop_.defer(changed_);
}

void QueryRouter::route_to_worker(Query& query) {
  if (query.asked && query.asked->phase() != Phase::gone && fresh_now() < query.order.expiry) return;
  query.asked = choose_worker(query);
  if (!query.asked && query.segment) return finish(query.order.id, Error{"no worker is left", ESRCH});
  if (!query.asked) return;
  const Duration waited = query.waited.elapsed();
  // An earlier worker's answer still counts. Each repeat of a purge gives a slow disk one more sync, so the
  // pauses between them double.
  const bool backs_off = query.order.topic == control::topic::kPurge;
  const Duration patience = backs_off ? kTimeoutPerWorker + waited : kTimeoutPerWorker;
  query.order.expiry = fresh_now() + std::min(patience, query.timeout - waited);
  query.asked->ask(query.order);
}

void QueryRouter::route_to_runner(Query& query) {
  const uint64_t id = query.order.id;
  const Duration left = query.timeout - query.waited.elapsed();
  if (left <= Duration()) return finish(id, Error{"the job runner did not answer in time", ETIMEDOUT});
  if (query.asked && query.asked->phase() != Phase::gone && query.asked->phase() != Phase::draining) return;
  if (!supervisor_.deployment().has_jobs()) return finish(id, Error{std::string(control::kNoJobQueues)});
  const WorkerPtr& runner = runner_supervisor_.current();
  if (!runner || runner->generation() == 0 || runner == query.asked) return;
  query.asked = runner;
  query.order.expiry = fresh_now() + left;
  runner->ask(query.order);
}

void QueryRouter::route_to_manager(Query& query) {
  const Duration left = query.timeout - query.waited.elapsed();
  const bool was_lost = query.asked && query.asked->phase() == Phase::gone;
  if (left <= Duration() || was_lost || !supervisor_.deployment().has_automatic_names()) {
    return finish(query.order.id,
                  Error{concat("the certificate manager ", was_lost ? "exited before it had" : "has not",
                               " finished; `proxyctl certificates` shows what has happened")});
  }
  const WorkerPtr& manager = manager_supervisor_.current();
  if (query.asked || !manager || manager->generation() != supervisor_.generation()) return;
  query.asked = manager;
  query.order.expiry = fresh_now() + left;
  manager->ask(query.order);
}

WorkerPtr QueryRouter::choose_worker(const Query& query) const {
  const uint64_t current = supervisor_.generation();
  const auto can_answer = [&](const WorkerProcess& worker) {
    if (!query.segment) return worker.generation() == current;
    return worker.segment() == query.segment && worker.generation() != 0;
  };
  // The lowest rank wins. The newest config comes first, since an older one may lack what the query names.
  const auto rank = [&](const WorkerPtr& worker) {
    return std::tuple(UINT64_MAX - worker->generation(), worker == query.asked, worker->has_pending_query(),
                      worker->is_ping_pending(), worker->is_retired());
  };
  WorkerPtr best;
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->phase() == Phase::gone || !can_answer(*worker)) continue;
    if (!best || rank(worker) < rank(best)) best = worker;
  }
  return best;
}

}  // namespace proxyd::master
