#include "master/rollout.h"

#include <algorithm>

#include "base/text.h"
#include "master/clock.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

constexpr std::chrono::seconds kStageLimit{30};

// If no worker can serve the present config, there is none to try the next one on.
bool can_be_done_in_place(const Supervisor& supervisor, const Generation& next) {
  const auto crew = supervisor.crew();
  return next.shape == supervisor.generation().shape &&
         std::any_of(crew.begin(), crew.end(),
                     [](const WorkerPtr& worker) { return worker && worker->generation() != 0; });
}

Error failure_of(const WorkerProcess& worker) {
  if (worker.phase() == Phase::gone) return {concat("a new worker ", worker.trouble())};
  return {concat(worker.generation() == 0 ? "a worker cannot start: " : "a worker cannot use the config: ",
                 worker.trouble())};
}

}  // namespace

Rollout::Rollout(io::Loop& loop, io::Deferred& changed, Children& children, Supervisor& supervisor,
                 Generation next)
    : loop_(loop),
      changed_(changed),
      children_(children),
      supervisor_(supervisor),
      in_place_(can_be_done_in_place(supervisor, next)) {
  next_ = std::move(next);
  loop_.arm_at(deadline_, fresh_now() + kStageLimit);
}

Rollout::~Rollout() {
  for (const WorkerPtr& worker : asked_) {
    if (in_place_) {
      worker->roll_back();
    } else {
      worker->dismiss();
    }
  }
}

std::optional<Result<>> Rollout::advance() {
  if (next_) {
    const auto ready = in_place_ ? prepare_in_place(*next_) : prepare_new_crew(*next_);
    if (!ready) return ready.error();
    if (!*ready) return fail_if_late("the workers were not ready");
    if (auto activated = next_->listeners.activate(); !activated) return activated;
    supervisor_.adopt(std::move(*next_), in_place_ ? std::vector<WorkerPtr>() : asked_);
    next_.reset();
    asked_.clear();
    loop_.arm_at(deadline_, fresh_now() + kStageLimit);
  }
  if (supervisor_.settled()) return Result<>();
  return fail_if_late("the config was adopted, but not every worker was serving it");
}

Result<bool> Rollout::prepare_new_crew(const Generation& next) {
  for (auto slot = static_cast<uint32_t>(asked_.size()); slot < next.shape.workers; ++slot) {
    const auto worker = children_.start_worker(next.shape.launch());
    if (!worker) return worker.error();
    asked_.emplace_back(*worker)->prepare(next, slot);
  }
  bool ready = true;
  for (const WorkerPtr& worker : asked_) {
    if (worker->phase() == Phase::refused || worker->phase() == Phase::gone) return failure_of(*worker);
    ready = ready && worker->phase() == Phase::prepared;
  }
  return ready;
}

// A worker that is lost on the way has a successor, which is asked in its turn.
Result<bool> Rollout::prepare_in_place(const Generation& next) {
  const auto crew = supervisor_.crew();
  size_t present = 0;
  size_t prepared = 0;
  for (uint32_t slot = 0; slot < crew.size(); ++slot) {
    const WorkerPtr& worker = crew[slot];
    if (!worker) continue;
    ++present;
    if (worker->is_serving(supervisor_.generation().number)) asked_.emplace_back(worker)->prepare(next, slot);
    if (worker->offered() != next.number) continue;
    if (worker->phase() == Phase::refused) return failure_of(*worker);
    if (worker->phase() == Phase::prepared) ++prepared;
  }
  // When successors are lost too, the config is the likely cause.
  if (asked_.size() > 2 * crew.size()) return Error{"workers keep dying while they prepare the config"};
  return prepared > 0 && prepared == present;
}

std::optional<Result<>> Rollout::fail_if_late(std::string_view what) const {
  if (deadline_.armed()) return std::nullopt;
  return Error{concat(what, " within ", kStageLimit.count(), " s")};
}

}  // namespace proxyd::master
