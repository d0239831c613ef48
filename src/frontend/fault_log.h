#pragma once

#include <map>
#include <string_view>

#include "core/os/ip_address.h"
#include "frontend/limit_values.h"
#include "handlers/backend/call.h"
#include "protocol/http/fault.h"
#include "services/telemetry/log.h"
#include "services/telemetry/metrics.h"
#include "services/telemetry/redactor.h"

namespace proxyd::frontend {

// With the backend's or the queue's own name in place of NAME.
std::string_view name_setting(std::string_view setting, std::string_view name, Arena& arena);

// Counts faults, and writes them to the error log. Each kind is rationed by itself, so that a flood of one
// hides no other.
class FaultLog {
 public:
  struct Scene {
    os::IpAddress client;
    std::string_view request_line;
    std::string_view subject;  // the name of the backend or the queue
    const backend::Server* server = nullptr;
    std::string_view detail;  // already escaped
    std::string_view host;
    std::string_view request_id;
    LimitSources limits;
    uint64_t body_size = 0;           // of a body that is too large
    bool body_may_be_larger = false;  // since its length was not declared
  };

  FaultLog(telemetry::Counters& counters, const telemetry::Redactor& redactor)
      : counters_(counters), redactor_(redactor) {}

  void report(const http::Fault& fault, const Scene& scene, Instant now);

 private:
  telemetry::Counters& counters_;
  const telemetry::Redactor& redactor_;
  std::map<std::string_view, telemetry::Throttle> throttles_;  // by cause, of which there are only so many
};

}  // namespace proxyd::frontend
