#pragma once

#include "request/handler.h"

namespace proxyd::rate_limit {

// Applies `clients.per_ip`, and decides for later handlers whether the client is exempt.
class ClientLimitsHandler final : public request::Handler {
 public:
  explicit ClientLimitsHandler(const config::PerIp& limits) : limits_(limits) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  void classify(request::Request& request) const;
  std::string describe_limits() const;

  const config::PerIp& limits_;
};

}  // namespace proxyd::rate_limit
