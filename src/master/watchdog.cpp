#include "master/watchdog.h"

#include "master/clock.h"
#include "telemetry/metrics.h"

namespace proxyd::master {
namespace {

using namespace std::chrono_literals;

constexpr Duration kInterval = 250ms;

}  // namespace

Watchdog::Watchdog(io::Loop& loop, const Children& children) : loop_(loop), children_(children) { check(); }

void Watchdog::check() {
  std::map<ipc::Owner, Chart> earlier = std::exchange(charts_, {});
  for (const WorkerPtr& worker : children_.all()) {
    const ipc::Seat& seat = children_.roster().seats[ipc::seat_of(worker->owner())];
    Chart& chart = charts_[worker->owner()] = earlier[worker->owner()];
    const uint32_t lock_steps = seat.lock_steps;
    if (chart.lock.feel(lock_steps) * kInterval >= 1s && lock_steps % 2 == 1)
      worker->kill("held a shared lock for 1 s");
    if (chart.loop.feel(seat.heartbeats) * kInterval >= 5s) worker->kill("did not answer for 5 s");
  }
  telemetry::publish_dropped_error_lines(children_.shared());
  loop_.arm_at(timer_, fresh_now() + kInterval);
}

}  // namespace proxyd::master
