#include "services/telemetry/sampler.h"

#include "core/base/slice.h"
#include "core/base/text.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMaxBusyInterval = 100ms;
constexpr Duration kMaxIdleInterval = 1s;
constexpr Duration kWarningInterval = 10s;

uint64_t turns_in(const io::LagHistogram& lag, size_t bucket) {
  const uint64_t through = bucket < lag.at_most.size() ? lag.at_most[bucket] : lag.count;
  return through - (bucket > 0 ? lag.at_most[bucket - 1] : 0);
}

}  // namespace

Sampler::Sampler(io::Loop& loop, io::ThreadPools& pools, AccessLog& access_log, const ipc::Segment& segment,
                 WorkerMetrics& metrics)
    : loop_(loop), pools_(pools), access_log_(access_log), segment_(segment), metrics_(metrics) {
  loop_.arm(timer_, interval_);
}

void Sampler::on_timer() {
  sample();
  const bool is_busy = metrics_.gauges.active_connections.value() > 0;
  interval_ = std::min(2 * interval_, is_busy ? kMaxBusyInterval : kMaxIdleInterval);
  loop_.arm(timer_, interval_);
}

void Sampler::sample() {
  const std::array pools{&pools_.disk, &pools_.cpu, &pools_.backend};
  for (size_t index = 0; index < kPoolNames.size(); ++index) {
    Gauges::Pool& gauges = metrics_.gauges.pools[index];
    gauges.threads.set(pools[index]->threads());
    gauges.busy.set(pools[index]->busy());
    gauges.queued.set(pools[index]->queued());
  }
  metrics_.gauges.buffer_bytes.set(block_bytes_in_use());
  sample_loop();
  sample_logs();
}

void Sampler::sample_loop() {
  const io::LagHistogram before = std::exchange(lag_, loop_.load().lag());
  Histogram& shared = metrics_.counters.loop_lag;
  for (size_t bucket = 0; bucket <= lag_.at_most.size(); ++bucket)
    shared.buckets[bucket].add(turns_in(lag_, bucket) - turns_in(before, bucket));
  shared.sum_us.add(lag_.sum / 1us - before.sum / 1us);
  const io::LoadMeter::Recent recent = loop_.load().recent(loop_.now());
  metrics_.gauges.utilisation_percent.set(recent.utilisation_percent);
  metrics_.gauges.worst_lag_us.set(recent.worst_lag / 1us);
}

void Sampler::sample_logs() {
  publish_dropped_error_lines(segment_);
  access_log_.close_unused();
  const uint64_t dropped = access_log_.take_dropped();
  metrics_.counters.access_lines_dropped.add(dropped);
  unreported_drops_ += dropped;
  if (unreported_drops_ == 0 || loop_.now() < next_warning_) return;
  next_warning_ = loop_.now() + kWarningInterval;
  log(Level::warn, concat("the access log is blocked or cannot be written (see log.access); lines dropped: ",
                          std::exchange(unreported_drops_, 0)));
}

}  // namespace proxyd::telemetry
