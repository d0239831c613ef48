#pragma once

#include "request/filter.h"

namespace proxyd::backend {

// Acts on the fields that a server addresses to proxyd, and declares the response's traits.
class ResponseReader final : public request::Filter {
 public:
  ResponseReader(request::Request& request, http::Stream& stream) : Filter(request, stream) {}

 private:
  bool allows_splice() const override { return true; }
  void send_head(http::ResponseHead& head) override;
  void send_end(const http::Fields& trailers) override;

  void follow_accel_redirect(const http::ResponseHead& head);
  void reroute();

  std::optional<http::Target> accel_target_;  // set while the response's end is awaited
};

}  // namespace proxyd::backend
