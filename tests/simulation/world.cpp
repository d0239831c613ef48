#include "simulation/world.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace proxyd::sim {
namespace {

World* current_world = nullptr;

}  // namespace

// A seed enables only some of the faults, because the severe ones would otherwise hide the rest.
World::World(uint64_t seed, EventCounts& counts, bool tracing)
    : rng(seed), counts_(counts), tracing_(tracing) {
  current_world = this;
  for (const Fault* fault : kFaults) {
    if (!is_fault_free_ && rng.one_in(3)) allowed_.push_back(fault);
  }
  count_event(is_fault_free_ ? "seed has no faults" : "seed has faults");
  using enum Protocol;
  if (!rng.one_in(16)) protocol = rng.pick({http1, http1, http1, fastcgi, uwsgi, http2, http2});
  count_event(concat("seed uses ", protocol ? name_of(*protocol) : "any protocol"));
  has_quiet_calls = is_fault_free_ && protocol == http2 && rng.one_in(3);
  has_ample_memory = is_fault_free_ && protocol == http2 && !rng.one_in(3);
  resends_every_refusal = has_ample_memory && scale_ < largest_resent_call() && rng.one_in(2);
}

World::~World() { current_world = nullptr; }

World& World::current() { return *current_world; }

// Most seeds fix the date, because HTTP/2 compresses the Date field, so its value changes the size of a head.
WallTime World::date() {
  const bool runs = current_world != nullptr && current_world->has_running_date;
  return WallTime(std::chrono::years(55) + (runs ? current_world->age() : Duration()));
}

void World::advance(Duration timeout) {
  if (!events_.empty()) timeout = std::min(timeout, events_.begin()->first - now_);
  // Even a turn that does not sleep takes time.
  now_ += timeout + rng.up_to(100us);
  while (!events_.empty() && events_.begin()->first <= now_) events_.extract(events_.begin()).mapped()();
}

bool World::allows(const Fault& fault) const { return std::ranges::count(allowed_, &fault) > 0; }

bool World::injects(const Fault& fault, bool is_likely) {
  const size_t odds = fault.rarity == kSeldomPossible ? 2 : odds_ * (is_likely ? 2 : fault.rarity);
  if (!rng.one_in(odds) || !allows(fault)) return false;
  count_event(fault.name);
  return true;
}

size_t World::piece_size() {
  if (rng.one_in(8)) return rng.between(1, 3);
  return rng.between(1, rng.one_in(3) ? 4 * scale_ + kKiB : scale_ / 2 + 32);
}

void World::count_event(std::string_view event) {
  trace("* ", event);
  const auto found = counts_.find(event);
  ++(found != counts_.end() ? found->second : counts_[std::string(event)]);
}

void World::print(const std::string& line) const {
  (void)std::fprintf(stderr, "%11.6f  %s\n", std::chrono::duration<double>(age()).count(), line.c_str());
}

void World::fail(const std::string& message) const {
  print("FAILED: " + message);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace proxyd::sim
