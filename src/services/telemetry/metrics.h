#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "core/base/units.h"
#include "core/io/load_meter.h"
#include "core/ipc/local_worker.h"
#include "protocol/http/fault_kind.h"
#include "services/telemetry/cache_result.h"

// Metrics in shared memory. Each worker writes only the entry at its worker index, and a total is the sum
// over all entries.
namespace proxyd::telemetry {

// The two parts of the segment's region for metrics.
inline constexpr ipc::Region kWorkerMetricsRegion{ipc::kMetricsRegion.offset, 41 * kMiB};
inline constexpr ipc::Region kSeriesRegion{kWorkerMetricsRegion.offset + kWorkerMetricsRegion.size,
                                           ipc::kMetricsRegion.size - kWorkerMetricsRegion.size};

// A counter or gauge with one writer and any number of readers. A copy is a snapshot.
class Metric {
 public:
  Metric() = default;
  Metric(const Metric& other) : value_(other.value()) {}
  Metric& operator=(const Metric&) = delete;

  uint64_t value() const { return value_.load(std::memory_order_relaxed); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void add(uint64_t amount = 1) { set(value() + amount); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// A histogram of durations.
struct Histogram {
  // The first bounds are those of io::LagHistogram, so this type can hold loop lag too.
  static constexpr auto kBounds = [] {
    using namespace std::chrono_literals;
    std::array<Duration, io::LagHistogram::kBounds.size() + 5> bounds{};
    const auto rest = std::ranges::copy(io::LagHistogram::kBounds, bounds.begin()).out;
    std::ranges::copy(std::array<Duration, 5>{2500ms, 5s, 10s, 30s, 60s}, rest);
    return bounds;
  }();

  void observe(Duration time) {
    size_t bucket = 0;
    while (bucket < kBounds.size() && time > kBounds[bucket]) ++bucket;
    buckets[bucket].add();
    sum_us.add(time / std::chrono::microseconds(1));
  }
  uint64_t count() const;

  Metric sum_us;
  std::array<Metric, kBounds.size() + 1> buckets;  // not cumulative
};

// A worker's counters. They are never cleared: the next worker with the same index continues from them, so
// the totals only grow.
struct Counters {
  static constexpr size_t kStatusCount = 1000;

  Metric connections_accepted;
  Metric bytes_received;
  Metric bytes_sent;
  Metric access_lines_dropped;
  Histogram request_time;
  Histogram backend_time;
  Histogram queue_time;
  Histogram loop_lag;
  std::array<Metric, http::kFaultReasons.size()> errors;
  std::array<Metric, kStatusCount> requests;  // by status
  std::array<Metric, kCacheStatusNames.size()> cache_statuses;
  std::array<Metric, kCacheReasonNames.size()> cache_reasons;
};

inline constexpr std::array<std::string_view, 3> kPoolNames{"disk", "cpu", "backend"};

// A worker's current values, which count only while that worker is alive.
struct Gauges {
  struct Pool {
    Metric threads;
    Metric busy;
    Metric queued;
  };

  Metric idle_connections;
  Metric active_connections;
  Metric requests_finished;  // by this worker
  Metric generation;
  Metric draining;
  Metric buffer_bytes;
  Metric utilisation_percent;
  Metric worst_lag_us;
  std::array<Pool, kPoolNames.size()> pools;
};

// The metrics at one worker index.
struct WorkerMetrics {
  // Takes over the entry at the member's worker index, and clears the previous worker's gauges.
  static WorkerMetrics& claim(const ipc::LocalWorker& local_worker);

  alignas(ipc::kCacheLine) std::atomic<ipc::WorkerId> owner;  // the gauges count while this worker is alive
  Gauges gauges;
  Counters counters;
};

// A snapshot of all workers' metrics.
struct Totals {
  struct Worker {
    pid_t pid = 0;
    Gauges gauges;
  };

  static Totals read(const ipc::Segment& segment);
  uint64_t sum(Metric Gauges::*gauge) const;
  uint64_t sum(size_t pool, Metric Gauges::Pool::*gauge) const;

  Counters counters;
  std::vector<Worker> workers;  // live workers only
  uint64_t error_lines_dropped = 0;
  uint64_t spool_bytes = 0;
  uint64_t connections_evicted = 0;
  uint64_t rate_evictions = 0;
  uint64_t reload_failures = 0;
  bool last_reload_failed = false;
};

// Adds the lines that this process's error log has dropped to the total. The master may call it too.
void publish_dropped_error_lines(const ipc::Segment& segment);
// The master calls this after each reload.
void publish_reload(const ipc::Segment& segment, bool has_succeeded);

}  // namespace proxyd::telemetry
