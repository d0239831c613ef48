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
// The host that the request named, without any login before it.
std::string_view logged_host(const request::Request& request);

// Counts faults, and writes them to the error log. Each cause has a throttle of its own, so that a flood of
// one hides no other.
class FaultLog {
 public:
  FaultLog(telemetry::Counters& counters, const telemetry::Redactor& redactor)
      : counters_(counters), redactor_(redactor) {}

  // `config` gives the value of a limit that the fault names.
  void report(const http::Fault& fault, const request::Request& request, const config::Config& config,
              Instant now);
  // For a connection that has no request. With a null `config`, the line has no limit.
  void report(const http::Fault& fault, const os::IpAddress& peer, const config::Config* config, Instant now);

 private:
  // Counts the fault, and returns its throttle if that admits a line now.
  telemetry::Throttle* count(const http::Fault& fault, Instant now);

  telemetry::Counters& counters_;
  const telemetry::Redactor& redactor_;
  std::map<std::string_view, telemetry::Throttle> throttles_;  // by cause, of which there are only so many
};

}  // namespace proxyd::frontend
