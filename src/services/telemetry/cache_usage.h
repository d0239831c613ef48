#pragma once

#include "services/telemetry/metrics.h"

namespace proxyd::telemetry {

// What the cache's store holds. Whichever worker has the store's lock writes it, and anyone may read it.
struct CacheUsage {
  static CacheUsage& in(const ipc::Segment& segment) {
    return segment.view<CacheUsage, ipc::kCacheUsageRegion>();
  }

  bool is_on() const { return memory_limit.value() != 0; }

  Metric entries;
  Metric memory_bytes;  // with the index
  Metric memory_limit;
  Metric disk_bytes;
  Metric disk_limit;  // zero if the store has no disk
  Metric evictions;   // entries that left the store to make room
};

}  // namespace proxyd::telemetry
