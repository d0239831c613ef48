#include "process/master/worker_supervisor.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "process/master/clock.h"
#include "process/master/respawn.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;
using telemetry::Level;

// Recycling is spread over this period, so that each position is recycled at most once in it.
constexpr Duration kRecycleRound = std::chrono::seconds(1);
constexpr size_t kRetiredPerPosition = 8;
constexpr size_t kRetiredAtLeast = 64;
constexpr Duration kLastRequestGrace = std::chrono::seconds(1);

bool drops_listener(const config::Config& before, const config::Config& after) {
  return std::ranges::any_of(before.listeners, [&after](const config::Listener& old) {
    return std::ranges::count(after.listeners, old.address, &config::Listener::address) == 0;
  });
}

}  // namespace

void WorkerSupervisor::adopt(Deployment next, const std::vector<WorkerPtr>& workers) {
  const bool closes_listener = drops_listener(deployment_.config, next.config);
  // The master closes unwanted sockets first, so that the worker that drains a socket's queue is the last to
  // hold it.
  deployment_ = std::move(next);
  if (!workers.empty()) {
    for (const Position& position : std::exchange(positions_, {})) {
      if (position.worker) retire(*position.worker);
      if (position.successor) position.successor->discard();
    }
    for (const WorkerPtr& worker : workers) positions_.push_back({worker});
  }
  // A retired worker never gets the new config, so it cannot tell the removed listener's connections from the
  // rest. All its idle connections therefore get the short grace period.
  for (const WorkerPtr& worker : children_.workers()) {
    if (closes_listener && worker->is_retired()) worker->drain({.idle_grace = kLastRequestGrace});
  }
  for (Position& position : positions_) position.back_off.skip();
  reconcile();
}

void WorkerSupervisor::reconcile() {
  reconcile_timer_.cancel();
  for (uint32_t index = 0; index < positions_.size(); ++index) reconcile_position(positions_[index], index);
  limit_retired();
}

void WorkerSupervisor::stop_supervising() {
  deployment_.listeners = {};
  positions_.clear();
  reconcile_timer_.cancel();
}

std::vector<WorkerPtr> WorkerSupervisor::workers() const {
  std::vector<WorkerPtr> workers;
  workers.reserve(positions_.size());
  for (const Position& position : positions_) workers.push_back(position.worker);
  return workers;
}

bool WorkerSupervisor::settled() const {
  bool any_serving = false;
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->phase() == Phase::draining || worker->phase() == Phase::gone) continue;
    if (!worker->is_serving(deployment_.generation)) return false;
    any_serving = true;
  }
  return any_serving;
}

void WorkerSupervisor::reconcile_position(Position& position, uint32_t index) {
  drop_if_failed(position.successor, deployment_.generation, position.back_off);
  drop_if_failed(position.worker, deployment_.generation, position.back_off);
  if (!position.worker) position.worker = std::move(position.successor);
  if (!position.worker || needs_successor(position))
    start_process(position, position.worker ? position.successor : position.worker);
  if (position.successor && position.successor->offered() < deployment_.generation)
    position.successor->prepare(deployment_, index);
  // Do not switch while a rollout depends on the current worker.
  if (position.successor && position.successor->phase() == Phase::prepared &&
      position.worker->is_serving(deployment_.generation))
    switch_to_successor(position);
  if (position.worker) bring_up_to_date(*position.worker, index);
}

// Workers are recycled one at a time, oldest first, and never if that would force a draining worker to stop.
bool WorkerSupervisor::needs_successor(const Position& position) {
  const auto& resignation = position.worker->resignation();
  if (!resignation || position.successor) return false;
  if (!resignation->can_wait) return true;
  const auto comes_first = [&position](const Position& other) {
    return other.successor || (other.worker && other.worker->resignation() &&
                               other.worker->started_at() < position.worker->started_at());
  };
  const auto retired = static_cast<size_t>(std::count_if(
      children_.workers().begin(), children_.workers().end(), std::mem_fn(&WorkerProcess::is_retired)));
  if (retired >= most_retired() || std::any_of(positions_.begin(), positions_.end(), comes_first))
    return false;
  if (fresh_now() >= next_recycle_at_) return true;
  wake_by(next_recycle_at_);
  return false;
}

void WorkerSupervisor::start_process(Position& position, WorkerPtr& process) {
  if (children_.is_migrating()) return;
  if (!try_to_start(process, children_, deployment_.worker_settings.launch(), position.back_off))
    wake_by(position.back_off.next_start());
}

void WorkerSupervisor::switch_to_successor(Position& position) {
  const WorkerPtr resigned = std::exchange(position.worker, std::move(position.successor));
  const std::string reason = resigned->resignation().value_or(control::notice::ReplacementWanted()).reason;
  telemetry::log(Level::info, concat("worker ", resigned->pid(), ' ', reason, ", and is being replaced"));
  retire(*resigned);
  position.back_off.note_success();
  next_recycle_at_ = fresh_now() + kRecycleRound / static_cast<int64_t>(positions_.size());
}

// A worker that was offered a later generation is left to the rollout, until that generation is adopted.
void WorkerSupervisor::bring_up_to_date(WorkerProcess& worker, uint32_t position) {
  if (worker.offered() < deployment_.generation) {
    worker.prepare(deployment_, position);
  } else if (worker.offered() == deployment_.generation && worker.phase() == Phase::prepared) {
    worker.commit();
  }
}

// Closing an idle connection without notice can fail a request, so idle connections are left to their own
// timeout. On a socket that all workers share, the retiring worker may have consumed the wake-up for queued
// connections, so it accepts those too.
void WorkerSupervisor::retire(WorkerProcess& worker) {
  worker.drain({.idle_grace = deployment_.config.drain_timeout,
                .inherited_sockets = deployment_.listeners.unshared_socket_ids()});
}

size_t WorkerSupervisor::most_retired() const {
  return std::max(kRetiredAtLeast, kRetiredPerPosition * positions_.size());
}

void WorkerSupervisor::limit_retired() {
  size_t room = most_retired();
  for (auto newest = children_.workers().rbegin(); newest != children_.workers().rend(); ++newest) {
    WorkerProcess& worker = **newest;
    if (worker.phase() != Phase::draining) continue;
    const Instant deadline = worker.retired_at() + deployment_.config.drain_timeout;
    if (room > 0 && fresh_now() < deadline) {
      --room;
      wake_by(deadline);
      continue;
    }
    telemetry::log(Level::warn,
                   concat("closing the connections of retired worker ", worker.pid(),
                          room == 0 ? ": too many workers are draining" : ": drain_timeout has passed"));
    worker.stop();
  }
}

void WorkerSupervisor::wake_by(Instant deadline) {
  if (!reconcile_timer_.armed() || deadline < reconcile_timer_.deadline())
    loop_.arm_at(reconcile_timer_, deadline);
}

// Other releases read and write the saved fields. See services/control/handover.h for what may change.
Json WorkerSupervisor::save(control::HandoverWriter& handover) const {
  Json pids = Json::array();
  for (const Position& position : positions_)
    pids.push_back(position.worker ? Json(position.worker->pid()) : Json());
  return Json::object({{"generation", deployment_.save(handover)}, {"slots", pids}});
}

void WorkerSupervisor::resume(Deployment deployment, const Json& saved,
                              const control::HandoverReader& handover) {
  deployment_ = std::move(deployment);
  deployment_.resume(json::field(saved, "generation"), handover);
  for (const Json& pid : json::items(saved, "slots"))
    positions_.push_back({children_.find(static_cast<pid_t>(json::count(pid)))});
  // Retire the workers that have no position, such as a successor that was preparing. Another successor will
  // be started.
  const std::vector<WorkerPtr> placed = workers();
  for (const WorkerPtr& worker : children_.workers()) {
    if (!worker->is_retired() && std::find(placed.begin(), placed.end(), worker) == placed.end())
      retire(*worker);
  }
}

}  // namespace proxyd::master
