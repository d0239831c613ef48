#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/text.h"
#include "simulation/dice.h"
#include "simulation/faults.h"

namespace proxyd::sim {

using namespace std::chrono_literals;

// How often each kind of event has happened, over all seeds.
using Tally = std::map<std::string, uint64_t, std::less<>>;

// One seed's clock and chance. Everything outside proxyd happens on its agenda.
class World : Pinned {
 public:
  World(uint64_t seed, Tally& tally, bool tracing);
  ~World();
  // For the stand-ins, whose signatures are not ours.
  static World& current();

  Instant now() const { return now_; }
  Duration age() const { return now_ - kStart; }
  void after(Duration delay, std::function<void()> event) { agenda_.emplace(now_ + delay, std::move(event)); }
  // Moves the clock to the next event, or by `patience` if that is less, and runs what is due.
  void advance(Duration patience);

  // No fault will strike in this seed.
  bool is_calm() const { return calm_; }
  bool allows(const Fault& fault) const;
  // Whether it happens this time. If so, it is noted.
  // `is_likely` overrides the rarity, at moments that are brief but worth testing.
  bool strikes(const Fault& fault, bool is_likely = false);

  // A seed's bodies and transfers are of one scale, so that a message takes tens of steps at any size.
  size_t body_size() { return dice.one_in(8) ? 0 : dice.between(1, scale_); }
  size_t piece_size();
  size_t scale() const { return scale_; }
  Duration short_delay() { return dice.one_in(3) ? 0ms : dice.up_to(2ms); }
  // On either side of a stormy seed's timeouts.
  Duration long_delay() { return dice.up_to(dice.pick({100ms, 1000ms, 3000ms})); }

  void note(std::string_view event);
  template <class... Parts>
  void trace(const Parts&... parts) const {
    if (tracing_) print(concat(parts...));
  }
  // Ends the process unless an invariant `holds`.
  template <class... Parts>
  void require(bool holds, const Parts&... complaint) const {
    if (!holds) fail(concat(complaint...));
  }

  Dice dice;
  bool draining = false;
  Instant pools_full_until;
  // What holds for the configs loaded so far. A peer cannot tell which of them its request uses.
  struct {
    bool any_compresses = false;
    bool all_must_compress = true;  // compression is on, and memory is too large to run short
  } configs;

 private:
  static constexpr Instant kStart{1h};

  void print(const std::string& line) const;
  [[noreturn]] void fail(const std::string& complaint) const;

  Tally& tally_;
  bool tracing_;
  bool calm_ = dice.one_in(4);
  size_t scale_ = dice.pick<size_t>({40, 40, 2'000, 2'000, 30'000, 30'000, 30'000, 400'000});
  size_t odds_ = dice.pick<size_t>({3, 6, 12});
  std::vector<const Fault*> allowed_;
  Instant now_ = kStart;
  std::multimap<Instant, std::function<void()>> agenda_;
};

}  // namespace proxyd::sim
