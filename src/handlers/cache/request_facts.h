#pragma once

#include "handlers/cache/options.h"
#include "request/request.h"
#include "services/telemetry/cache_result.h"

namespace proxyd::cache {

// What the cache needs to know of the head that the backend would get, from one pass over its fields.
struct RequestFacts {
  static RequestFacts of(const request::Request& request, const Options& options);

  telemetry::CacheReason bypass = telemetry::CacheReason::none;
  bool has_conditions = false;
  bool has_range = false;
  bool no_store = false;
  bool only_if_cached = false;
};

}  // namespace proxyd::cache
