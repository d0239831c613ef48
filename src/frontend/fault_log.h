#pragma once

#include <map>
#include <string_view>

#include "request/request.h"
#include "services/telemetry/log.h"
#include "services/telemetry/metrics.h"
#include "services/telemetry/redactor.h"

namespace proxyd::frontend {

// The fault's setting, with the name of the request's backend or job queue in place of NAME.
std::string_view setting_of(const http::Fault& fault, const request::Request& request);
// The request's authority, without any userinfo.
std::string_view logged_host(const request::Request& request);

// Counts faults, and writes them to the error log. Each cause is throttled separately, so that a flood of one
// cause does not hide the others.
class FaultLog {
 public:
  FaultLog(telemetry::Counters& counters, const telemetry::Redactor& redactor)
      : counters_(counters), redactor_(redactor) {}

  // `config` gives the value of a limit that the fault names.
  void report(const http::Fault& fault, const request::Request& request, const config::Config& config,
              Instant now);
  // Reports a fault of a connection that has no request. With a null `config`, the line omits the limit.
  void report(const http::Fault& fault, const os::IpAddress& peer, const config::Config* config, Instant now);

 private:
  // Counts the fault, and returns its throttle if that admits a line now.
  telemetry::Throttle* count(const http::Fault& fault, Instant now);

  telemetry::Counters& counters_;
  const telemetry::Redactor& redactor_;
  // Keyed by cause. The set of causes is fixed, so the map is bounded.
  std::map<std::string_view, telemetry::Throttle> throttles_;
};

}  // namespace proxyd::frontend
