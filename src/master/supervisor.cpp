#include "master/supervisor.h"

#include <algorithm>

#include "base/text.h"
#include "master/clock.h"
#include "telemetry/log.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;
using telemetry::Level;

constexpr Duration kInfancy = std::chrono::seconds(1);
constexpr Duration kFirstBackOff = std::chrono::milliseconds(100);
constexpr Duration kLongestBackOff = std::chrono::seconds(5);
constexpr Duration kDrainTimeout = std::chrono::hours(1);
constexpr size_t kRetiredPerSlot = 8;
constexpr size_t kRetiredAtLeast = 64;

}  // namespace

void Supervisor::adopt(Generation next, const std::vector<WorkerPtr>& crew) {
  // Sockets that are no longer wanted close here first, so that the worker that empties a queue is the last
  // to hold it.
  generation_ = std::move(next);
  if (!crew.empty()) {
    for (const Slot& slot : std::exchange(slots_, {})) {
      if (slot.worker) retire(*slot.worker);
    }
    for (const WorkerPtr& worker : crew) slots_.push_back({worker});
  }
  for (Slot& slot : slots_) slot.refill_at = {};  // the new config may be the cure
  reconcile();
}

void Supervisor::reconcile() {
  next_duty_.cancel();
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    if (slot.worker) vacate_if_needed(slot);
    if (!slot.worker && slot.refill_at <= fresh_now()) refill(slot);
    if (slot.worker) {
      bring_up_to_date(*slot.worker, index);
    } else {
      wake_by(slot.refill_at);
    }
  }
  limit_retired();
}

void Supervisor::disband() {
  generation_.listeners = {};
  slots_.clear();
  next_duty_.cancel();
}

std::vector<WorkerPtr> Supervisor::crew() const {
  std::vector<WorkerPtr> crew;
  crew.reserve(slots_.size());
  for (const Slot& slot : slots_) crew.push_back(slot.worker);
  return crew;
}

bool Supervisor::settled() const {
  bool any_serving = false;
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->phase() == Phase::draining || worker->phase() == Phase::gone) continue;
    if (!worker->is_serving(generation_.number)) return false;
    any_serving = true;
  }
  return any_serving;
}

void Supervisor::vacate_if_needed(Slot& slot) {
  WorkerProcess& worker = *slot.worker;
  if (worker.phase() == Phase::refused && worker.offered() == generation_.number) {
    worker.kill(concat("could not start (", worker.trouble(), ')'));
  }
  if (worker.phase() == Phase::gone) {
    vacate(slot, worker.generation() == 0 || fresh_now() - worker.started_at() < kInfancy);
  } else if (worker.is_resigning()) {
    telemetry::log(Level::info, concat("worker ", worker.pid(), " was sent SIGTERM, and is being replaced"));
    retire(worker);
    vacate(slot, /*died_young=*/false);
  }
}

void Supervisor::vacate(Slot& slot, bool died_young) {
  slot.worker = nullptr;
  slot.back_off = died_young ? std::clamp(slot.back_off * 2, kFirstBackOff, kLongestBackOff) : Duration();
  slot.refill_at = fresh_now() + slot.back_off;
  if (!died_young) return;
  const auto wait = std::chrono::duration_cast<std::chrono::milliseconds>(slot.back_off);
  telemetry::log(Level::warn,
                 concat("a worker failed as it started; the next starts in ", wait.count(), " ms"));
}

void Supervisor::refill(Slot& slot) {
  auto worker = children_.start_worker(generation_.shape.launch());
  if (!worker) {
    telemetry::log(Level::error, worker.error().message);
    return vacate(slot, /*died_young=*/true);
  }
  slot.worker = std::move(*worker);
  telemetry::log(Level::info, concat("started worker ", slot.worker->pid()));
}

// An offer of a later generation is a rollout's business, until it is adopted.
void Supervisor::bring_up_to_date(WorkerProcess& worker, uint32_t slot) {
  if (worker.offered() < generation_.number) {
    worker.prepare(generation_, slot);
  } else if (worker.offered() == generation_.number && worker.phase() == Phase::prepared) {
    worker.commit();
  }
}

// Closing an idle connection unannounced can fail a request, so those are left to their own timeout.
void Supervisor::retire(WorkerProcess& worker) {
  worker.drain({.idle_grace = kDrainTimeout, .inherited_sockets = generation_.listeners.socket_ids()});
}

void Supervisor::limit_retired() {
  size_t room = std::max(kRetiredAtLeast, kRetiredPerSlot * slots_.size());
  for (auto newest = children_.workers().rbegin(); newest != children_.workers().rend(); ++newest) {
    WorkerProcess& worker = **newest;
    if (worker.phase() != Phase::draining) continue;
    const Instant deadline = worker.retired_at() + kDrainTimeout;
    if (room > 0 && fresh_now() < deadline) {
      --room;
      wake_by(deadline);
      continue;
    }
    telemetry::log(Level::warn,
                   concat("closing the connections of retired worker ", worker.pid(),
                          room == 0 ? ": too many workers are draining" : ": it has drained for an hour"));
    worker.stop();
  }
}

void Supervisor::wake_by(Instant deadline) {
  if (!next_duty_.armed() || deadline < next_duty_.deadline()) loop_.arm_at(next_duty_, deadline);
}

}  // namespace proxyd::master
