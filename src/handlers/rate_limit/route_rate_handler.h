#pragma once

#include <optional>

#include "request/handler.h"
#include "request/routing/match.h"
#include "request/template.h"
#include "services/fleet/rate_limiter.h"

namespace proxyd::rate_limit {

struct Settings {
  // Null if requests are counted by the client's address.
  const request::Template* custom_key() const;

  std::optional<config::Rate> rate;
  std::optional<uint32_t> burst;
  config::TemplatePtr key;
};

// Applies a route's `rate`, by the client's address or by `rate_key`.
class RouteRateHandler final : public request::Handler {
 public:
  // `settings` has a rate, and outlives the handler. A route is known by its `match`, so its counts survive a
  // reload, and are those of the same route on the fleet's other daemons.
  RouteRateHandler(const Settings& settings, const routing::Match& match, bool has_fleet);

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;
  std::string describe_limit(std::string_view setting) const override;

 private:
  bool begin_counting(request::Request& request) const;
  std::optional<Duration> count_by_key(const request::Request& request) const;
  Duration count_by_address(const request::Request& request) const;

  config::Rate rate_;
  uint32_t burst_;
  const request::Template* key_;  // null for the client's address
  uint64_t scope_;
  std::optional<fleet::Limit> fleet_limit_;
};

}  // namespace proxyd::rate_limit
