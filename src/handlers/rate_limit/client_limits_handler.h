#pragma once

#include <optional>

#include "request/handler.h"
#include "services/fleet/rate_limiter.h"

namespace proxyd::rate_limit {

// Applies `clients.per_ip`, and decides for later handlers whether the client is exempt.
class ClientLimitsHandler final : public request::Handler {
 public:
  explicit ClientLimitsHandler(const config::Config& config);

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  void classify(request::Request& request) const;
  std::string describe_limits() const;

  const config::PerIp& limits_;
  uint32_t burst_ = 0;
  std::optional<fleet::Limit> fleet_limit_;
};

}  // namespace proxyd::rate_limit
