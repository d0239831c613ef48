#include "simulation/sizing/scenario.h"

#include "simulation/sizing/trial.h"

namespace proxyd::sim::sizing {
namespace {

constexpr size_t kEndlessThreads = 100'000;

// Large pools are rare, since they take long to simulate.
size_t draw_threads(World& world) { return world.rng.pick<size_t>({4, 4, 4, 4, 8, 16, 40, 40, 100, 400}); }

Duration draw_service_time(World& world, size_t threads) {
  if (threads <= 4) return world.rng.pick({5ms, 20ms, 50ms});
  return threads <= 40 ? world.rng.pick({20ms, 50ms}) : world.rng.pick({50ms, 100ms});
}

// The target of slow requests or polls. It may be 0, which ordinary requests have too.
balance::TargetKey draw_other_target(World& world) {
  const bool is_shared = world.rng.one_in(3);
  world.trace(is_shared ? "all requests have one target" : "slow requests have a target of their own");
  return is_shared ? 0 : 1;
}

void starts_under_overload(World& world) {
  Trial trial(world, draw_threads(world));
  const Duration service = draw_service_time(world, trial.application().threads());
  trial.overload(service, trial.work_of(service));
  trial.run_for(6s);
  trial.require_well_used(6s);
}

void overload_follows_calm(World& world) {
  Trial trial(world, draw_threads(world));
  const Duration service = draw_service_time(world, trial.application().threads());
  const std::function<Work()> work = trial.work_of(service);
  trial.add_arrivals(0.3 * static_cast<double>(trial.application().threads()) / Seconds(service).count(),
                     work);
  trial.run_for(8s);
  trial.require_no_refusal();
  trial.overload(service, work);
  trial.run_for(6s);
  trial.require_well_used(6s);
}

void capacity_changes(World& world) {
  Trial trial(world, std::max<size_t>(draw_threads(world), 8));
  const Duration service = draw_service_time(world, trial.application().threads());
  trial.overload(service, trial.work_of(service));
  trial.run_for(6s + world.rng.up_to(2s));
  const size_t change = world.rng.between(0, 3);
  world.trace(std::array{"threads halve", "threads double", "work halves", "work doubles"}[change]);
  if (change < 2) trial.application().set_threads(trial.application().threads() * (change == 0 ? 1 : 4) / 2);
  if (change >= 2) trial.application().set_slowness(change == 2 ? 0.5 : 2);
  trial.run_for(6s);
  trial.require_well_used(6s);
}

void endpoints_are_mixed(World& world) {
  Trial trial(world, world.rng.pick<size_t>({4, 8, 40, 40, 400}));
  const size_t odds =
      std::max<size_t>(world.rng.pick<size_t>({2, 5, 10, 20, 50}), 40 / trial.application().threads());
  world.trace("one request in ", odds, " is slow");
  const Work slow{.time = 2s, .target = draw_other_target(world)};
  trial.overload(5ms + slow.time / odds, [&] { return world.rng.one_in(odds) ? slow : Work{.time = 5ms}; });
  trial.run_for(16s);
  trial.require_well_used(20s);
}

// With fewer threads in each process, no number of slots meets both demands.
void processes_get_the_mix(World& world) {
  Trial trial(world, world.rng.pick<size_t>({40, 40, 100}));
  trial.application().set_processes(world.rng.pick<size_t>({2, 4, 4}));
  trial.application().set_proxy_workers(world.rng.pick<size_t>({1, 2}));
  const size_t odds = world.rng.pick<size_t>({5, 10, 20, 50});
  const Duration spread = world.rng.pick({0s, 2s});
  const bool has_rare_targets = world.rng.one_in(3);
  world.trace("one request in ", odds, " is slow", has_rare_targets ? ", and half have rare targets" : "");
  trial.overload(5ms + Duration(2s) / odds, [&] {
    Work work{.time = 5ms};
    if (world.rng.one_in(odds)) work = {.time = 2s - spread / 2 + world.rng.up_to(spread), .target = 1};
    if (has_rare_targets && world.rng.one_in(2))
      work.target = static_cast<balance::TargetKey>(world.rng.between(2, UINT16_MAX));
    return work;
  });
  trial.run_for(6s);
  trial.require_well_used(30s);
}

// The requests that are slow only at times must not be taken for stuck behind those that always are.
void a_target_is_erratic(World& world) {
  Trial trial(world, world.rng.pick<size_t>({40, 100}));
  trial.overload(200ms, [&] {
    if (world.rng.one_in(40)) return Work{.time = 2s, .target = 1};
    return Work{.time = world.rng.one_in(13) ? 1s + world.rng.up_to(2s) : 5ms};
  });
  trial.run_for(10s);
  trial.require_well_used(20s);
}

void long_polls_come_too(World& world) {
  Trial trial(world, draw_threads(world));
  const Duration service = 50ms;
  const size_t polls = world.rng.pick<size_t>({20, 100, 200});
  // They come in waves, and make up to a tenth of the requests.
  const Duration poll = std::max<Duration>(world.rng.pick({4s, 10s, 30s}),
                                           10 * service * polls / trial.application().threads());
  const Duration delay = world.rng.pick({-5s, 0s, 2s});
  world.trace(polls, " long polls of ", poll / 1s, " s begin ", delay / 1s, " s before the overload");
  if (delay < 0s) {
    trial.overload(service, trial.work_of(service));
    trial.run_for(-delay);
  }
  const balance::TargetKey target = draw_other_target(world);
  trial.add_callers(polls, [&] {
    return Work{Work::Kind::long_poll, poll + world.rng.up_to(poll / 2), target};
  });
  if (delay >= 0s) {
    trial.run_for(delay);
    trial.overload(service, trial.work_of(service));
  }
  trial.run_for(delay < 0s ? 16s : 8s);
  trial.require_well_used(15s);
}

void errors_are_fast(World& world) {
  Trial trial(world, draw_threads(world));
  const Duration service = 50ms;
  const std::function<Work()> good = trial.work_of(service);
  size_t percent = world.rng.pick<size_t>({20, 50, 80});
  const std::function<Work()> work = [&] {
    return world.rng.between(1, 100) <= percent ? Work{Work::Kind::fast_error, 1ms} : good();
  };
  trial.overload(service / 2, work);
  if (world.rng.one_in(2)) {
    trial.run_for(world.rng.up_to(3s));
    const size_t usual = std::exchange(percent, 100);
    trial.run_for(300ms);
    percent = usual;
  }
  trial.run_for(6s);
  trial.require_well_used(6s);
}

// The application has threads for everything, but its load and its latency keep changing.
void is_never_saturated(World& world) {
  Trial trial(world, kEndlessThreads, world.rng.pick<uint32_t>({100, 1024, 1024}));
  Duration service = 50ms;
  size_t odds = 0;
  const std::function<Work()> usual = trial.work_of(service);
  const balance::TargetKey slow_target = draw_other_target(world);
  const std::function<Work()> work = [&] {
    return odds > 0 && world.rng.one_in(odds) ? Work{.time = 2s, .target = slow_target} : usual();
  };
  trial.add_arrivals(world.rng.pick({5, 50, 200}), work);
  for (int step = 0; step < 5; ++step) {
    const size_t change = world.rng.between(0, 3);
    world.trace(std::array{"latency changes", "the mix changes", "callers come", "long polls come"}[change]);
    if (change == 0) service = world.rng.pick({20ms, 50ms, 200ms, 1000ms});
    if (change == 1) odds = world.rng.pick<size_t>({0, 1, 2, 10});
    if (change == 2) trial.add_callers(world.rng.pick<size_t>({10, 60}), work);
    if (change == 3) trial.add_callers(80, [] { return Work{Work::Kind::long_poll, 20s, 2}; });
    trial.run_for(2s + world.rng.up_to(6s));
  }
  trial.run_for(10s);
  trial.require_no_refusal();
}

void requests_are_slow(World& world) {
  Trial trial(world, world.rng.pick<size_t>({4, 16, 100}));
  const Duration service = 250ms;
  trial.overload(service, trial.work_of(service));
  trial.run_for(20s);
  trial.require_well_used(20s);
}

void daemons_share_the_server(World& world) {
  Trial trial(world, world.rng.pick<size_t>({16, 40, 100}));
  trial.add_daemon();
  if (world.rng.one_in(2)) trial.add_daemon();
  const Duration service = 50ms;
  trial.overload(service, trial.work_of(service));
  trial.run_for(15s);
  trial.require_well_used(15s);
}

void each_process_has_a_queue(World& world) {
  Trial trial(world, world.rng.pick<size_t>({16, 40, 100}));
  trial.application().set_processes(4);
  trial.application().set_proxy_workers(world.rng.pick<size_t>({1, 2}));
  const Duration service = 50ms;
  trial.overload(service, trial.work_of(service));
  trial.run_for(6s);
  trial.require_well_used(12s);
}

struct Plan {
  const char* name;
  void (*run)(World&);
};

constexpr std::array kPlans{Plan{"it starts under overload", starts_under_overload},
                            Plan{"overload follows calm", overload_follows_calm},
                            Plan{"capacity changes", capacity_changes},
                            Plan{"endpoints are mixed", endpoints_are_mixed},
                            Plan{"long polls come too", long_polls_come_too},
                            Plan{"requests are slow", requests_are_slow},
                            Plan{"daemons share the server", daemons_share_the_server},
                            Plan{"each process has a queue", each_process_has_a_queue},
                            Plan{"processes get the mix", processes_get_the_mix},
                            Plan{"a target is erratic", a_target_is_erratic},
                            Plan{"errors are fast", errors_are_fast},
                            Plan{"it is never saturated", is_never_saturated}};

}  // namespace

void run_scenario(World& world) {
  const Plan& plan = kPlans[world.rng.between(0, kPlans.size() - 1)];
  world.count_event(plan.name);
  plan.run(world);
}

std::vector<std::string> required_events() {
  std::vector<std::string> events;
  events.reserve(kPlans.size());
  for (const Plan& plan : kPlans) events.emplace_back(plan.name);
  return events;
}

}  // namespace proxyd::sim::sizing
