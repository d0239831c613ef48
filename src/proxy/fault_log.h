#pragma once

#include <map>
#include <string_view>

#include "backend/call.h"
#include "http/fault.h"
#include "os/ip_address.h"
#include "telemetry/log.h"

namespace proxyd::proxy {

// Writes faults to the error log. Each kind is rationed by itself, so that a flood of one hides no other.
class FaultLog {
 public:
  struct Scene {
    os::IpAddress client;
    std::string_view request_line;
    const backend::Pool* pool = nullptr;
    const backend::Server* server = nullptr;
  };

  void report(const http::Fault& fault, const Scene& scene, Instant now);

 private:
  std::map<std::string_view, telemetry::Throttle> throttles_;  // by cause, of which there are only so many
};

}  // namespace proxyd::proxy
