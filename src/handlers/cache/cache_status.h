#pragma once

#include <optional>

#include "core/base/units.h"
#include "protocol/http/fields.h"
#include "services/telemetry/cache_result.h"

namespace proxyd::cache {

// What Cache-Status says of one response: RFC 9211.
struct StatusReport {
  // Puts proxyd's member after those of any caches nearer to the application.
  void add_to(http::Fields& fields) const;

  telemetry::CacheResult result;
  telemetry::CacheReason forwarded_for = telemetry::CacheReason::none;  // `none` if the backend was not asked
  uint16_t backend_status = 0;
  bool is_stored = false;
  std::optional<Duration> time_left;
};

}  // namespace proxyd::cache
