#pragma once

#include "protocol/http/message.h"
#include "request/backend_trace.h"
#include "services/limits/address_table.h"
#include "services/telemetry/call_meter.h"

namespace proxyd::request {

// Holds what a call to a backend refers to, in place of the Request, so that the call may outlast it. The
// owner gets the server's response as it is: it reports to `meter`, and does the work of a ResponseReader.
struct CallOwner {
  explicit CallOwner(Arena& arena) : head(arena) {}

  http::RequestHead head;
  BackendTrace trace;
  limits::Permit permit;
  telemetry::CallMeter meter;
};

}  // namespace proxyd::request
