#include "simulation/world.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace proxyd::sim {
namespace {

World* current_world = nullptr;

}  // namespace

// A storm has only some of the faults, since the harsh ones would otherwise hide the rest.
World::World(uint64_t seed, Tally& tally, bool tracing) : dice(seed), tally_(tally), tracing_(tracing) {
  current_world = this;
  for (const Fault* fault : kFaults) {
    if (!calm_ && dice.one_in(3)) allowed_.push_back(fault);
  }
  note(calm_ ? "seed is calm" : "seed is stormy");
}

World::~World() { current_world = nullptr; }

World& World::current() { return *current_world; }

void World::advance(Duration patience) {
  if (!agenda_.empty()) patience = std::min(patience, agenda_.begin()->first - now_);
  // Even a turn that does not sleep takes time.
  now_ += patience + dice.up_to(100us);
  while (!agenda_.empty() && agenda_.begin()->first <= now_) agenda_.extract(agenda_.begin()).mapped()();
}

bool World::allows(const Fault& fault) const { return std::ranges::count(allowed_, &fault) > 0; }

bool World::strikes(const Fault& fault, bool is_likely) {
  if (!dice.one_in(odds_ * (is_likely ? 2 : fault.rarity)) || !allows(fault)) return false;
  note(fault.name);
  return true;
}

size_t World::piece_size() {
  if (dice.one_in(8)) return dice.between(1, 3);
  return dice.between(1, dice.one_in(3) ? 4 * scale_ + kKiB : scale_ / 2 + 32);
}

void World::note(std::string_view event) {
  trace("* ", event);
  const auto found = tally_.find(event);
  ++(found != tally_.end() ? found->second : tally_[std::string(event)]);
}

void World::print(const std::string& line) const {
  (void)std::fprintf(stderr, "%11.6f  %s\n", std::chrono::duration<double>(age()).count(), line.c_str());
}

void World::fail(const std::string& complaint) const {
  print("FAILED: " + complaint);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace proxyd::sim
