#include "process/master/respawn.h"

#include "core/base/text.h"
#include "process/master/clock.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

void drop_if_failed(WorkerPtr& process, uint64_t generation, BackOff& back_off) {
  using Phase = WorkerProcess::Phase;
  if (!process) return;
  if (process->phase() == Phase::refused && process->offered() == generation)
    process->kill(concat("could not start (", process->failure(), ')'));
  if (process->phase() != Phase::gone) return;
  back_off.note_loss(*process);
  process = nullptr;
}

bool try_to_start(WorkerPtr& process, Children& children, const control::WorkerLaunch& launch,
                  BackOff& back_off) {
  if (fresh_now() < back_off.next_start()) return false;
  auto started = children.start_worker(launch);
  if (!started) {
    telemetry::log(telemetry::Level::error, started.error().message);
    back_off.note_early_failure(launch.role);
    return false;
  }
  process = std::move(*started);
  telemetry::log(telemetry::Level::info, concat("started ", process->name()));
  return true;
}

}  // namespace proxyd::master
