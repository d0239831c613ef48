#pragma once

#include <optional>

#include "protocol/http/fault.h"
#include "services/telemetry/series.h"

namespace proxyd::telemetry {

// Counts one call to a backend in that backend's series. The first event gives the call its status and its
// time, so neither depends on how fast the client reads, or on where the request is rerouted to.
class CallMeter {
 public:
  void start(const Series& series, Instant now) {
    series_ = series;
    began_ = now;
  }

  void on_head(uint16_t status, Instant now) {
    if (!began_) return;
    series_.count_status(status);
    series_.count_time(now - *began_);
    began_.reset();
  }
  void on_fault(const http::Fault& fault, Instant now) {
    on_head(fault.status(), now);
    if (!fault.is_clients()) series_.count_error();
  }
  void on_cancelled(Instant now) { on_head(http::kClientLeft.status(), now); }

 private:
  Series series_;
  std::optional<Instant> began_;  // empty once the call has been counted
};

}  // namespace proxyd::telemetry
