#include "process/child/loop_health.h"

#include "config/quantity.h"
#include "core/base/text.h"

namespace proxyd::child {
namespace {

std::string in_milliseconds(Duration time) {
  const auto tenths = time / std::chrono::microseconds(100);
  return concat(tenths / 10, '.', tenths % 10, "ms");
}

}  // namespace

void LoopHealth::set_threshold(Duration threshold) {
  threshold_ = threshold;
  loop_.report_slow_callbacks(threshold, threshold < kForever ? this : nullptr);
}

LoopHealth::Stats LoopHealth::stats() const {
  const io::LoadMeter::Recent recent = loop_.load().recent(loop_.now());
  return {.lag = recent.worst_lag,
          .utilisation_percent = recent.utilisation_percent,
          .slow_callbacks = slow_callbacks_};
}

control::notice::Report LoopHealth::report(uint64_t connections) const {
  const Stats loop = stats();
  const auto lag_us = static_cast<uint64_t>(loop.lag / std::chrono::microseconds(1));
  return {connections, lag_us, loop.utilisation_percent, loop.slow_callbacks};
}

void LoopHealth::on_slow_callback(const io::CallbackName& name, Duration took) {
  ++slow_callbacks_;
  if (!warnings_.admits(telemetry::Level::warn, loop_.now())) return;
  warnings_.log(
      telemetry::Level::warn,
      concat("slow callback: ", name.to_string(), " held the event loop for ", in_milliseconds(took),
             " (log.slow_callback is ", config::format_duration(threshold_), ")"));
}

}  // namespace proxyd::child
