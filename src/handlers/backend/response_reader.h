#pragma once

#include "request/filter.h"
#include "services/telemetry/call_meter.h"

namespace proxyd::backend {

// Has `meter` count a call in the metrics of this entry of Config::backends.
void start_meter(telemetry::CallMeter& meter, const request::Request& request, size_t backend);

// Acts on the fields that a server addresses to proxyd, and declares the response's traits.
class ResponseReader final : public request::Filter {
 public:
  ResponseReader(request::Request& request, http::Stream& stream) : Filter(request, stream) {}

  void count_for(size_t backend) { start_meter(meter_, request(), backend); }

 private:
  bool allows_splice() const override { return true; }
  void send_head(http::ResponseHead& head) override;
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;
  void cancel() override;

  void follow_accel_redirect(const http::ResponseHead& head);
  void reroute();

  std::optional<http::Target> accel_target_;  // set while the response's end is awaited
  telemetry::CallMeter meter_;
};

}  // namespace proxyd::backend
