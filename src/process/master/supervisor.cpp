#include "process/master/supervisor.h"

#include <algorithm>
#include <functional>

#include "core/base/text.h"
#include "process/master/clock.h"
#include "process/master/place.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;
using telemetry::Level;

// Shared between the slots, so that each is recycled at most once in this time.
constexpr Duration kRecycleRound = std::chrono::seconds(1);
constexpr size_t kRetiredPerSlot = 8;
constexpr size_t kRetiredAtLeast = 64;
constexpr Duration kLastRequestGrace = std::chrono::seconds(1);

bool drops_listener(const config::Config& before, const config::Config& after) {
  return std::ranges::any_of(before.listeners, [&after](const config::Listener& old) {
    return std::ranges::count(after.listeners, old.address, &config::Listener::address) == 0;
  });
}

}  // namespace

void Supervisor::adopt(Generation next, const std::vector<WorkerPtr>& crew) {
  const bool closes_listener = drops_listener(generation_.config, next.config);
  // Sockets that are no longer wanted close here first, so that the worker that empties a queue is the last
  // to hold it.
  generation_ = std::move(next);
  if (!crew.empty()) {
    for (const Slot& slot : std::exchange(slots_, {})) {
      if (slot.worker) retire(*slot.worker);
      if (slot.successor) slot.successor->dismiss();
    }
    for (const WorkerPtr& worker : crew) slots_.push_back({worker});
  }
  // A retired worker never learns the new config, so it cannot tell that listener's connections from others.
  for (const WorkerPtr& worker : children_.workers()) {
    if (closes_listener && worker->is_retired()) worker->drain({.idle_grace = kLastRequestGrace});
  }
  for (Slot& slot : slots_) slot.back_off.skip();
  reconcile();
}

void Supervisor::reconcile() {
  next_duty_.cancel();
  for (uint32_t index = 0; index < slots_.size(); ++index) tend(slots_[index], index);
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

void Supervisor::tend(Slot& slot, uint32_t index) {
  drop_if_failed(slot.successor, generation_.number, slot.back_off);
  drop_if_failed(slot.worker, generation_.number, slot.back_off);
  if (!slot.worker) slot.worker = std::move(slot.successor);
  if (!slot.worker || needs_successor(slot)) fill(slot, slot.worker ? slot.successor : slot.worker);
  if (slot.successor && slot.successor->offered() < generation_.number)
    slot.successor->prepare(generation_, index);
  // Not while a rollout is counting on the present worker.
  if (slot.successor && slot.successor->phase() == Phase::prepared &&
      slot.worker->is_serving(generation_.number))
    hand_on(slot);
  if (slot.worker) bring_up_to_date(*slot.worker, index);
}

// Recycling goes one worker at a time, the oldest first, and never pushes a draining worker out.
bool Supervisor::needs_successor(const Slot& slot) {
  const auto& resignation = slot.worker->resignation();
  if (!resignation || slot.successor) return false;
  if (!resignation->can_wait) return true;
  const auto comes_first = [&slot](const Slot& other) {
    return other.successor || (other.worker && other.worker->resignation() &&
                               other.worker->started_at() < slot.worker->started_at());
  };
  const auto retired = static_cast<size_t>(std::count_if(
      children_.workers().begin(), children_.workers().end(), std::mem_fn(&WorkerProcess::is_retired)));
  if (retired >= most_retired() || std::any_of(slots_.begin(), slots_.end(), comes_first)) return false;
  if (fresh_now() >= next_recycle_at_) return true;
  wake_by(next_recycle_at_);
  return false;
}

void Supervisor::fill(Slot& slot, WorkerPtr& place) {
  if (children_.is_migrating()) return;
  if (!try_to_fill(place, children_, generation_.shape.launch(), slot.back_off))
    wake_by(slot.back_off.next_start());
}

void Supervisor::hand_on(Slot& slot) {
  const WorkerPtr resigned = std::exchange(slot.worker, std::move(slot.successor));
  const std::string reason = resigned->resignation().value_or(control::notice::Resigning()).reason;
  telemetry::log(Level::info, concat("worker ", resigned->pid(), ' ', reason, ", and is being replaced"));
  retire(*resigned);
  slot.back_off.note_success();
  next_recycle_at_ = fresh_now() + kRecycleRound / static_cast<int64_t>(slots_.size());
}

// An offer of a later generation is a rollout's business, until it is adopted.
void Supervisor::bring_up_to_date(WorkerProcess& worker, uint32_t slot) {
  if (worker.offered() < generation_.number) {
    worker.prepare(generation_, slot);
  } else if (worker.offered() == generation_.number && worker.phase() == Phase::prepared) {
    worker.commit();
  }
}

// Closing an idle connection unannounced can fail a request, so those are left to their own timeout. On a
// socket that all workers share, this one may have taken the wake-up for what is queued, so it takes that
// too.
void Supervisor::retire(WorkerProcess& worker) {
  worker.drain({.idle_grace = generation_.config.drain_timeout,
                .inherited_sockets = generation_.listeners.unshared_socket_ids()});
}

size_t Supervisor::most_retired() const { return std::max(kRetiredAtLeast, kRetiredPerSlot * slots_.size()); }

void Supervisor::limit_retired() {
  size_t room = most_retired();
  for (auto newest = children_.workers().rbegin(); newest != children_.workers().rend(); ++newest) {
    WorkerProcess& worker = **newest;
    if (worker.phase() != Phase::draining) continue;
    const Instant deadline = worker.retired_at() + generation_.config.drain_timeout;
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

void Supervisor::wake_by(Instant deadline) {
  if (!next_duty_.armed() || deadline < next_duty_.deadline()) loop_.arm_at(next_duty_, deadline);
}

}  // namespace proxyd::master
