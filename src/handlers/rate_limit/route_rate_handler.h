#pragma once

#include <optional>

#include "request/handler.h"
#include "request/template.h"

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
  // `settings` has a rate, and outlives the handler. `scope` is the route's identity, so that its counts
  // survive a reload.
  RouteRateHandler(const Settings& settings, uint64_t scope)
      : rate_(*settings.rate),
        burst_(settings.burst.value_or(rate_.one_seconds_worth())),
        key_(settings.custom_key()),
        scope_(scope) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;
  std::string describe_limit(std::string_view setting) const override;

 private:
  bool begin_counting(request::Request& request) const;
  std::optional<Duration> count_by_key(const request::Request& request) const;

  config::Rate rate_;
  uint32_t burst_;
  const request::Template* key_;  // null for the client's address
  uint64_t scope_;
};

}  // namespace proxyd::rate_limit
