#include "services/telemetry/metrics.h"

#include <memory>

#include "services/telemetry/log.h"

namespace proxyd::telemetry {
namespace {

struct Table {
  static Table& in(const ipc::Segment& segment) { return segment.view<Table, ipc::kMetricsRegion>(); }

  std::atomic<uint64_t> error_lines_dropped;
  std::array<WorkerMetrics, ipc::kSeatCount> seats;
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
}

}  // namespace

uint64_t Histogram::count() const {
  uint64_t total = 0;
  for (const Metric& bucket : buckets) total += bucket.value();
  return total;
}

WorkerMetrics& WorkerMetrics::claim(const ipc::Member& member) {
  WorkerMetrics& seat = Table::in(member.segment()).seats[ipc::seat_of(member.owner())];
  std::construct_at(&seat.gauges);
  seat.owner = member.owner();
  return seat;
}

Totals Totals::read(const ipc::Segment& segment) {
  const Table& table = Table::in(segment);
  ipc::Roster& roster = ipc::Roster::in(segment);
  Totals totals{.error_lines_dropped = table.error_lines_dropped,
                .spool_bytes = roster.sum(&ipc::Seat::spool_bytes),
                .connections_evicted = roster.sum(&ipc::Seat::connections_evicted),
                .rate_evictions = roster.sum(&ipc::Seat::rate_evictions)};
  for (size_t index = 0; index < roster.used_seats().size(); ++index) {
    const WorkerMetrics& seat = table.seats[index];
    add(totals.counters, seat.counters);
    if (roster.is_alive(seat.owner)) totals.workers.push_back({roster.seats[index].pid, seat.gauges});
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

}  // namespace proxyd::telemetry
