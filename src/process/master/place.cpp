#include "process/master/place.h"

#include "core/base/text.h"
#include "process/master/clock.h"
#include "services/telemetry/log.h"

namespace proxyd::master {

void drop_if_failed(WorkerPtr& place, uint64_t generation, BackOff& back_off) {
  using Phase = WorkerProcess::Phase;
  if (!place) return;
  if (place->phase() == Phase::refused && place->offered() == generation)
    place->kill(concat("could not start (", place->trouble(), ')'));
  if (place->phase() != Phase::gone) return;
  back_off.note_loss(*place);
  place = nullptr;
}

bool try_to_fill(WorkerPtr& place, Children& children, const control::WorkerLaunch& launch,
                 BackOff& back_off) {
  if (fresh_now() < back_off.next_start()) return false;
  auto started = children.start_worker(launch);
  if (!started) {
    telemetry::log(telemetry::Level::error, started.error().message);
    back_off.note_early_failure(launch.role);
    return false;
  }
  place = std::move(*started);
  telemetry::log(telemetry::Level::info, concat("started ", place->name()));
  return true;
}

}  // namespace proxyd::master
