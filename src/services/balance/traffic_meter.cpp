#include "services/balance/traffic_meter.h"

#include "core/ipc/local_worker.h"

namespace proxyd::balance {
namespace {

int64_t second_of(Instant time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

uint64_t in_microseconds(Duration time) {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::max(time, Duration())).count();
}

}  // namespace

void TrafficMeter::count_arrival(Instant now) { ipc::single_writer_add(bucket_at(now).arrivals); }

void TrafficMeter::count_wait(Duration wait, Instant now) {
  Bucket& bucket = bucket_at(now);
  ipc::single_writer_add(bucket.waits);
  ipc::single_writer_add(bucket.wait_us, in_microseconds(wait));
}

void TrafficMeter::count_service(Duration service, Instant now) {
  Bucket& bucket = bucket_at(now);
  ipc::single_writer_add(bucket.services);
  ipc::single_writer_add(bucket.service_us, in_microseconds(service));
}

void TrafficMeter::add_to(Totals& totals, Instant now) const {
  const int64_t first = second_of(window_start(now));
  for (const Bucket& bucket : buckets_) {
    if (bucket.second < first) continue;
    totals.arrivals += bucket.arrivals;
    totals.wait.count += bucket.waits;
    totals.wait.total_us += bucket.wait_us;
    totals.service.count += bucket.services;
    totals.service.total_us += bucket.service_us;
  }
}

Instant TrafficMeter::window_start(Instant now) {
  return Instant(std::chrono::seconds(second_of(now) - kSeconds + 1));
}

TrafficMeter::Bucket& TrafficMeter::bucket_at(Instant now) {
  const int64_t second = second_of(now);
  Bucket& bucket = buckets_[static_cast<uint64_t>(second) % kSeconds];
  if (bucket.second != second) {
    bucket.arrivals = bucket.waits = bucket.services = 0;
    bucket.wait_us = bucket.service_us = 0;
    bucket.second = second;
  }
  return bucket;
}

}  // namespace proxyd::balance
