#pragma once

#include <cstdint>

#include "core/base/pinned.h"
#include "core/base/units.h"
#include "core/io/loop.h"
#include "services/control/worker_protocol.h"
#include "services/telemetry/log.h"

namespace proxyd::child {

// Logs callbacks that block the loop, and reports the loop's recent lag and utilisation.
class LoopHealth final : Pinned, io::SlowCallbackListener {
 public:
  struct Stats {
    Duration lag{};  // the worst lag; this and the utilisation cover the last one to two seconds
    uint32_t utilisation_percent = 0;
    uint64_t slow_callbacks = 0;  // since the start, logged or not
  };

  // Nothing is logged until set_threshold() is called.
  explicit LoopHealth(io::Loop& loop) : loop_(loop) {}
  ~LoopHealth() { set_threshold(kForever); }

  // Applies `log.slow_callback`. kForever turns the warnings off.
  void set_threshold(Duration threshold);
  Stats stats() const;
  // Builds the reply to a Ping.
  control::notice::Report report(uint64_t connections) const;

 private:
  void on_slow_callback(const io::CallbackName& name, Duration took) override;

  io::Loop& loop_;
  Duration threshold_ = kForever;
  uint64_t slow_callbacks_ = 0;
  telemetry::Throttle warnings_;
};

}  // namespace proxyd::child
