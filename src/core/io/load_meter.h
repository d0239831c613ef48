#pragma once

#include <array>
#include <cstdint>

#include "core/base/units.h"

namespace proxyd::io {

// How long each turn's work took, which is how long an event that became ready meanwhile could have waited.
struct LagHistogram {
  using Micros = std::chrono::microseconds;
  static constexpr std::array<Duration, 13> kBounds{
      Micros(100),     Micros(250),     Micros(500),      Micros(1'000),  Micros(2'500),
      Micros(5'000),   Micros(10'000),  Micros(25'000),   Micros(50'000), Micros(100'000),
      Micros(250'000), Micros(500'000), Micros(1'000'000)};

  std::array<uint64_t, kBounds.size()> at_most{};  // cumulative
  uint64_t count = 0;
  Duration sum{};
};

// How a loop has spent its time.
class LoadMeter {
 public:
  struct Recent {
    Duration worst_lag{};
    uint32_t utilisation_percent = 0;
  };

  explicit LoadMeter(Instant now) : began_(now), second_(std::chrono::floor<std::chrono::seconds>(now)) {}

  void add_turn(Instant start, Instant end);
  void add_idle(Duration time) { idle_ += time; }

  // These three count from the loop's start.
  Duration busy() const { return busy_; }
  Duration idle() const { return idle_; }
  LagHistogram lag() const;
  // Covers the current second of the clock so far, and the second before it.
  Recent recent(Instant now) const;

 private:
  struct Second {
    Duration busy{};
    Duration worst_lag{};
  };

  void move_to(Instant now);

  Instant began_;
  Duration busy_{};
  Duration idle_{};
  std::array<uint64_t, LagHistogram::kBounds.size() + 1> turns_{};  // by bucket
  Instant second_;                                                  // when current_ began
  Second current_;
  Second previous_;
};

}  // namespace proxyd::io
