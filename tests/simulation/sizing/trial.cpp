#include "simulation/sizing/trial.h"

#include <cmath>

namespace proxyd::sim::sizing {
namespace {

constexpr double kLeastUse = 0.85;
constexpr double kMostSlowdown = 2.5;

}  // namespace

Trial::Trial(World& world, size_t threads, uint32_t queue_size)
    : world_(world),
      settings_{.name = "app",
                .servers = {{.address = {"127.0.0.1", 1}, .weight = 1}},
                .slots = {.min = 1, .max = 1024, .is_auto = true},
                .queue = {.size = queue_size, .timeout = 10s},
                .eject = {.failures = kUnlimited}},
      application_(world, threads) {
  add_daemon();
}

void Trial::add_daemon() { daemons_.emplace_back(world_, application_, settings_); }

void Trial::add_callers(size_t count, const MakeWork& work) {
  for (size_t caller = 0; caller < count; ++caller)
    world_.after(world_.rng.up_to(30ms), [this, work] { call(work); });
}

void Trial::call(const MakeWork& work) {
  Daemon& daemon = any_daemon();
  daemon.ask(work(), [this, work](bool is_answered) {
    world_.after(is_answered ? 200us : 50ms, [this, work] { call(work); });
  });
}

void Trial::add_arrivals(double per_second, const MakeWork& work) {
  arrive_after(world_.now(), Seconds(1 / per_second), work);
}

void Trial::arrive_after(Instant last, Seconds mean_gap, const MakeWork& work) {
  const Instant next = last + exponential(mean_gap);
  world_.after(std::max(next - world_.now(), Duration()), [this, next, mean_gap, work] {
    Daemon& daemon = any_daemon();
    daemon.ask(work(), [](bool /*is_answered*/) {});
    arrive_after(next, mean_gap, work);
  });
}

void Trial::overload(Duration mean, const MakeWork& work) {
  const size_t threads = application_.threads();
  if (world_.rng.one_in(2)) return add_callers(std::max<size_t>(200, 4 * threads), work);
  add_arrivals(3 * static_cast<double>(threads) / Seconds(mean).count(), work);
}

MakeWork Trial::work_of(const Duration& mean) {
  const size_t shape = world_.rng.between(0, 2);
  world_.trace("service times are ", std::array{"equal", "uniform", "exponential"}[shape]);
  return [this, shape, &mean] {
    if (shape == 0) return Work{.time = mean};
    return Work{.time = shape == 1 ? mean / 2 + world_.rng.up_to(mean) : exponential(mean)};
  };
}

Duration Trial::exponential(Seconds mean) {
  const double uniform = static_cast<double>(world_.rng.between(1, 1'000'000)) / 1e6;
  return std::chrono::duration_cast<Duration>(mean * -std::log(uniform));
}

void Trial::run_for(Duration time) {
  for (const Instant end = world_.now() + time; world_.now() < end;) {
    for (const Instant report = std::min(end, world_.now() + 250ms); world_.now() < report;)
      world_.advance(report - world_.now());
    const balance::ServerInfo server = daemons_.front().server();
    world_.trace(server.in_use, " of ", *server.slots, " slots in use; capacity ",
                 server.capacity.value_or(0));
  }
}

void Trial::require_well_used(Duration time) {
  application_.restart_totals();
  run_for(time);
  const Application::Totals& totals = application_.totals();
  const double use = Seconds(totals.busy) / totals.capacity;
  const double slowdown = Seconds(totals.work + totals.waits) / totals.work;
  world_.require(use >= kLeastUse && slowdown < kMostSlowdown, application_.threads(), " threads were ",
                 std::lround(100 * use), "% used, and requests stayed for ", std::lround(100 * slowdown),
                 "% of their unloaded time");
}

void Trial::require_no_refusal() const {
  for (const Daemon& daemon : daemons_)
    world_.require(daemon.refusals() == 0, daemon.refusals(), " were refused");
}

}  // namespace proxyd::sim::sizing
