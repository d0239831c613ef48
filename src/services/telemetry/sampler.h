#pragma once

#include "core/io/thread_pool.h"
#include "services/telemetry/access_log.h"
#include "services/telemetry/log.h"
#include "services/telemetry/metrics.h"

namespace proxyd::telemetry {

// Copies the statistics of the loop, the thread pools and the logs to shared memory. It samples often while
// requests are active, and backs off when the worker is idle.
class Sampler : Pinned {
 public:
  Sampler(io::Loop& loop, io::ThreadPools& pools, AccessLog& access_log, const ipc::Segment& segment,
          WorkerMetrics& metrics);
  ~Sampler() { sample(); }

  // Call after an event that is likely to change the statistics.
  void sample_soon() {
    if (interval_ == kMinInterval) return;
    interval_ = kMinInterval;
    loop_.arm_at(timer_, std::min(timer_.deadline(), loop_.now() + interval_));
  }
  void sample();

 private:
  static constexpr Duration kMinInterval = std::chrono::milliseconds(10);

  void on_timer();
  void sample_loop();
  void sample_logs();

  io::Loop& loop_;
  io::ThreadPools& pools_;
  AccessLog& access_log_;
  const ipc::Segment& segment_;
  WorkerMetrics& metrics_;
  io::LagHistogram lag_;  // as of the last sample
  Duration interval_ = kMinInterval;
  Timer timer_{Callback::to<&Sampler::on_timer>(this)};
  uint64_t unreported_drops_ = 0;
  Instant next_warning_;
};

}  // namespace proxyd::telemetry
