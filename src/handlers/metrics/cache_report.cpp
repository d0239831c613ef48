#include "handlers/metrics/cache_report.h"

#include <nlohmann/json.hpp>

#include "services/telemetry/cache_usage.h"

namespace proxyd::metrics {
namespace {

using telemetry::CacheStatus;
using telemetry::CacheUsage;

// Counters and their names, by a CacheStatus or a CacheReason. The first of each is for `none`.
struct NamedCounts {
  std::span<const std::string_view> names;
  std::span<const telemetry::Metric> counts;

  void add_to(telemetry::Exposition& page, std::string_view label) const {
    for (size_t index = 1; index < names.size(); ++index)
      page.add(counts[index].value(), {{label, names[index]}});
  }

  Json to_json() const {
    Json object = Json::object();
    for (size_t index = 1; index < names.size(); ++index)
      object[std::string(names[index])] = counts[index].value();
    return object;
  }
};

NamedCounts statuses_in(const telemetry::Counters& counters) {
  return {telemetry::kCacheStatusNames, counters.cache_statuses};
}

NamedCounts reasons_in(const telemetry::Counters& counters) {
  return {telemetry::kCacheReasonNames, counters.cache_reasons};
}

uint64_t requests_with(const telemetry::Counters& counters, std::initializer_list<CacheStatus> statuses) {
  uint64_t total = 0;
  for (const CacheStatus status : statuses)
    total += counters.cache_statuses[static_cast<size_t>(status)].value();
  return total;
}

}  // namespace

void add_cache(telemetry::Exposition& page, const ipc::Segment& segment,
               const telemetry::Counters& counters) {
  const CacheUsage& usage = CacheUsage::in(segment);
  page.counter("cache_requests_total", "Requests that reached a route's cache, by what it did.");
  statuses_in(counters).add_to(page, "status");
  page.counter("cache_reasons_total", "Requests that reached a route's cache, by why it did so.");
  reasons_in(counters).add_to(page, "reason");
  page.gauge("cache_entries", "Responses in the cache.").add(usage.entries.value());
  page.gauge("cache_bytes", "Space that the cache uses.")
      .add(usage.memory_bytes.value(), {{"tier", "memory"}})
      .add(usage.disk_bytes.value(), {{"tier", "disk"}});
  page.gauge("cache_limit_bytes", "Space that the cache may use.")
      .add(usage.memory_limit.value(), {{"tier", "memory"}})
      .add(usage.disk_limit.value(), {{"tier", "disk"}});
  page.counter("cache_evictions_total", "Responses that left the cache to make room for others.")
      .add(usage.evictions.value());
}

Json describe_cache(const ipc::Segment& segment, const telemetry::Counters& counters) {
  using enum CacheStatus;
  const CacheUsage& usage = CacheUsage::in(segment);
  return Json::object({{"hits", requests_with(counters, {hit, updating, stale})},
                       {"misses", requests_with(counters, {miss, expired, revalidated})},
                       {"statuses", statuses_in(counters).to_json()},
                       {"reasons", reasons_in(counters).to_json()},
                       {"entries", usage.entries.value()},
                       {"memory_bytes", usage.memory_bytes.value()},
                       {"memory_limit", usage.memory_limit.value()},
                       {"disk_bytes", usage.disk_bytes.value()},
                       {"disk_limit", usage.disk_limit.value()},
                       {"evictions", usage.evictions.value()}});
}

}  // namespace proxyd::metrics
