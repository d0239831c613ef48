#include "services/telemetry/metrics.h"

#include <memory>

#include "services/telemetry/log.h"

namespace proxyd::telemetry {
namespace {

struct Table {
  static Table& in(const ipc::Segment& segment) { return segment.view<Table, kWorkerMetricsRegion>(); }

  std::atomic<uint64_t> error_lines_dropped;
  std::atomic<uint64_t> reload_failures;
  std::atomic<bool> last_reload_failed;
  std::array<WorkerMetrics, ipc::kMaxWorkers> entries;
};

void add(Metric& total, const Metric& part) { total.add(part.value()); }

template <size_t Size>
void add(std::array<Metric, Size>& total, const std::array<Metric, Size>& part) {
  for (size_t index = 0; index < Size; ++index) add(total[index], part[index]);
}

void add(Histogram& total, const Histogram& part) {
  add(total.sum_us, part.sum_us);
  add(total.buckets, part.buckets);
}

void add(Counters& total, const Counters& part) {
  add(total.connections_accepted, part.connections_accepted);
  add(total.bytes_received, part.bytes_received);
  add(total.bytes_sent, part.bytes_sent);
  add(total.access_lines_dropped, part.access_lines_dropped);
  add(total.request_time, part.request_time);
  add(total.backend_time, part.backend_time);
  add(total.queue_time, part.queue_time);
  add(total.loop_lag, part.loop_lag);
  add(total.errors, part.errors);
  add(total.requests, part.requests);
  add(total.cache_statuses, part.cache_statuses);
  add(total.cache_reasons, part.cache_reasons);
}

}  // namespace

uint64_t Histogram::count() const {
  uint64_t total = 0;
  for (const Metric& bucket : buckets) total += bucket.value();
  return total;
}

WorkerMetrics& WorkerMetrics::claim(const ipc::LocalWorker& local_worker) {
  WorkerMetrics& entry = Table::in(local_worker.segment()).entries[ipc::worker_index_of(local_worker.id())];
  std::construct_at(&entry.gauges);
  entry.owner = local_worker.id();
  return entry;
}

Totals Totals::read(const ipc::Segment& segment) {
  const Table& table = Table::in(segment);
  ipc::WorkerTable& worker_table = ipc::WorkerTable::in(segment);
  Totals totals{.error_lines_dropped = table.error_lines_dropped,
                .spool_bytes = worker_table.sum(&ipc::WorkerEntry::spool_bytes),
                .connections_evicted = worker_table.sum(&ipc::WorkerEntry::connections_evicted),
                .rate_evictions = worker_table.sum(&ipc::WorkerEntry::rate_evictions),
                .reload_failures = table.reload_failures,
                .last_reload_failed = table.last_reload_failed};
  for (size_t index = 0; index < worker_table.used_entries().size(); ++index) {
    const WorkerMetrics& entry = table.entries[index];
    add(totals.counters, entry.counters);
    if (worker_table.is_alive(entry.owner))
      totals.workers.push_back({worker_table.entries[index].pid, entry.gauges});
  }
  return totals;
}

uint64_t Totals::sum(Metric Gauges::*gauge) const {
  uint64_t total = 0;
  for (const Worker& worker : workers) total += (worker.gauges.*gauge).value();
  return total;
}

uint64_t Totals::sum(size_t pool, Metric Gauges::Pool::*gauge) const {
  uint64_t total = 0;
  for (const Worker& worker : workers) total += (worker.gauges.pools[pool].*gauge).value();
  return total;
}

void publish_dropped_error_lines(const ipc::Segment& segment) {
  if (const uint64_t count = take_dropped_error_lines(); count > 0)
    Table::in(segment).error_lines_dropped += count;
}

void publish_reload(const ipc::Segment& segment, bool has_succeeded) {
  Table& table = Table::in(segment);
  table.last_reload_failed = !has_succeeded;
  if (!has_succeeded) ++table.reload_failures;
}

}  // namespace proxyd::telemetry
