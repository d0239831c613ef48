#pragma once

#include <deque>

#include "simulation/sizing/daemon.h"

namespace proxyd::sim::sizing {

using Seconds = std::chrono::duration<double>;
using MakeWork = std::function<Work()>;

// One seed's application, daemons and clients.
class Trial : Pinned {
 public:
  Trial(World& world, size_t threads, uint32_t queue_size = 1024);

  Application& application() { return application_; }
  // Each request goes to a random daemon. There is one at first.
  void add_daemon();
  // Each of these asks again as soon as it has its answer.
  void add_callers(size_t count, const MakeWork& work);
  void add_arrivals(double per_second, const MakeWork& work);
  // Far more than the application can do, if a request needs a thread for `mean`.
  void overload(Duration mean, const MakeWork& work);
  // Work that takes `mean` on average. `mean` must outlive the trial's run, and may change.
  MakeWork work_of(const Duration& mean);

  void run_for(Duration time);
  // Runs for that time, and checks the use of the threads and the time at the server.
  void require_well_used(Duration time);
  void require_no_refusal() const;

 private:
  Daemon& any_daemon() { return daemons_[world_.rng.between(0, daemons_.size() - 1)]; }
  void call(const MakeWork& work);
  void arrive_after(Instant last, Seconds mean_gap, const MakeWork& work);
  Duration exponential(Seconds mean);

  World& world_;
  config::Backend settings_;
  Application application_;
  std::deque<Daemon> daemons_;
};

}  // namespace proxyd::sim::sizing
