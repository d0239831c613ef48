#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/text.h"
#include "simulation/faults.h"
#include "simulation/protocol.h"
#include "simulation/rng.h"

namespace proxyd::sim {

using namespace std::chrono_literals;

// How often each kind of event has happened, over all seeds.
using EventCounts = std::map<std::string, uint64_t, std::less<>>;

// One seed's clock, random numbers and faults. Everything outside proxyd runs from its event queue.
class World : Pinned {
 public:
  World(uint64_t seed, EventCounts& counts, bool tracing);
  ~World();
  // The stand-ins use this, because their signatures are fixed.
  static World& current();
  // What the system's clock shows, also between seeds.
  static WallTime date();

  Instant now() const { return now_; }
  Duration age() const { return now_ - kStart; }
  void after(Duration delay, std::function<void()> event) { events_.emplace(now_ + delay, std::move(event)); }
  // Moves the clock to the next event, or by `timeout` if that is less, and runs the events that are due.
  void advance(Duration timeout);

  // Whether this seed injects no fault at all.
  bool is_fault_free() const { return is_fault_free_; }
  bool allows(const Fault& fault) const;
  void allow_only(std::vector<const Fault*> faults) { allowed_ = std::move(faults); }
  // Decides whether the fault occurs this time, and counts it if so.
  // `is_likely` overrides the rarity, at moments that are brief but worth testing.
  bool injects(const Fault& fault, bool is_likely = false);

  // A seed's bodies and transfers are of one scale, so that a message takes tens of steps at any size.
  size_t body_size() { return rng.one_in(8) ? 0 : rng.between(1, scale_); }
  size_t piece_size();
  size_t scale() const { return scale_; }
  void set_scale(size_t scale) { scale_ = scale; }
  Duration short_delay() { return rng.one_in(3) ? 0ms : rng.up_to(2ms); }
  // A long delay may be shorter or longer than the timeouts of a seed with faults.
  Duration long_delay() { return rng.up_to(rng.pick({100ms, 1000ms, 3000ms})); }

  // proxyd is sure to keep this much of a call's upload, in case the server refuses the call.
  size_t largest_resent_call() const { return has_ample_memory ? 256 * kKiB : 4 * kKiB; }

  // Counts an event, and traces it.
  void count_event(std::string_view event);
  template <class... Parts>
  void trace(const Parts&... parts) const {
    if (tracing_) print(concat(parts...));
  }
  // Ends the process unless an invariant `holds`.
  template <class... Parts>
  void require(bool holds, const Parts&... message) const {
    if (!holds) fail(concat(message...));
  }

  Rng rng;
  std::optional<Protocol> protocol;  // the backend's; if empty, each config draws its own
  // A quiet call would keep other requests from its slot for too long, so such a seed has no slots.
  bool has_quiet_calls = false;
  bool has_ample_memory = false;  // in every config that the seed will draw
  // Every upload is buffered or is a small call, so it is no fault if an HTTP/2 server leaves at any time.
  bool resends_every_refusal = false;
  bool has_running_date = false;  // otherwise the system's clock stands still
  bool draining = false;
  Instant pools_full_until;
  // Facts about all the configs loaded so far, because a peer cannot tell which config its request uses.
  struct {
    std::vector<Protocol> protocols;  // of each config in turn
    bool any_compresses = false;
    bool all_compress = true;
    bool all_have_ample_memory = true;
  } configs;

 private:
  static constexpr Instant kStart{1h};

  void print(const std::string& line) const;
  [[noreturn]] void fail(const std::string& message) const;

  EventCounts& counts_;
  bool tracing_;
  bool is_fault_free_ = rng.one_in(4);
  size_t scale_ = rng.pick<size_t>({40, 40, 2'000, 2'000, 30'000, 30'000, 30'000, 400'000});
  size_t odds_ = rng.pick<size_t>({3, 6, 12});
  std::vector<const Fault*> allowed_;
  Instant now_ = kStart;
  std::multimap<Instant, std::function<void()>> events_;
};

}  // namespace proxyd::sim
