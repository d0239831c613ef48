#include "handlers/rate_limit/route_rate_handler.h"

#include "core/base/text.h"
#include "handlers/rate_limit/fleet_limiter.h"
#include "request/explanation.h"
#include "request/key_text.h"
#include "request/limit_text.h"
#include "request/responders.h"
#include "services/limits/rate_key_table.h"

namespace proxyd::rate_limit {
namespace {

constexpr http::Fault kAddressTooFast{http::FaultKind::route_rate, "this address is using the route too fast",
                                      "routes[].rate"};
constexpr http::Fault kKeyTooFast{http::FaultKind::route_rate,
                                  "requests with this `rate_key` are using the route too fast",
                                  "routes[].rate"};

}  // namespace

const request::Template* Settings::custom_key() const {
  const bool is_address = !key || (key->parts.size() == 1 && key->parts[0].variable != nullptr &&
                                   key->parts[0].variable->name == "remote_addr");
  return is_address ? nullptr : key.get();
}

RouteRateHandler::RouteRateHandler(const Settings& settings, const routing::Match& match, bool has_fleet)
    : rate_(*settings.rate),
      burst_(settings.burst.value_or(rate_.one_seconds_worth())),
      key_(settings.custom_key()),
      scope_(match.identity()) {
  if (has_fleet) fleet_limit_.emplace(match.identity_text(), rate_, burst_);
}

http::ResponderPtr RouteRateHandler::handle(request::Request& request, http::Stream& stream,
                                            request::HandlerChain next) const {
  if ((key_ == nullptr && request.is_exempt) || !begin_counting(request)) return next(request, stream);
  const std::optional<Duration> keys_wait = count_by_key(request);
  const Duration wait = keys_wait ? *keys_wait : count_by_address(request);
  if (wait == Duration::zero()) return next(request, stream);
  return refuse(request, stream, (keys_wait ? kKeyTooFast : kAddressTooFast).with_retry_after(wait));
}

http::ResponderPtr RouteRateHandler::explain(request::Request& request, http::Stream& stream,
                                             request::HandlerChain next,
                                             request::Explanation& explanation) const {
  if (!begin_counting(request)) return next(request, stream);
  std::string text =
      concat(request::limit_text(rate_, burst_), ", by ",
             key_ != nullptr ? request::key_text(*key_) : "$remote_addr", fleet_limit_ ? kFleetNote : "");
  if (key_ == nullptr && request.is_exempt) text += "; this address is exempt";
  if (key_ != nullptr && key_->expand(request, request::Template::Use::raw).empty())
    text += "; the key is empty, so the address is counted";
  explanation.note("rate", std::move(text));
  return next(request, stream);
}

std::string RouteRateHandler::describe_limit(std::string_view setting) const {
  return setting == kAddressTooFast.setting ? request::limit_text(rate_, burst_) : "";
}

// A request passes twice through a route that reroutes to itself, or from its files to its backend, and must
// count only once.
bool RouteRateHandler::begin_counting(request::Request& request) const {
  return !request.is_subrequest() && !request.is_error_page &&
         std::exchange(request.counted_rate, scope_) != scope_;
}

// Returns nothing if the address must be counted instead: there is no key, or no room for it.
std::optional<Duration> RouteRateHandler::count_by_key(const request::Request& request) const {
  const std::string_view key = key_ != nullptr ? key_->expand(request, request::Template::Use::raw) : "";
  if (key.empty()) return std::nullopt;
  if (fleet_limit_) return fleet_limiter(request).check(*fleet_limit_, key, request.client_key());
  return limits::RateKeyTable(request.worker.local_worker)
      .check_rate({scope_, key, request.client_key()}, rate_, burst_, request.worker.loop.now());
}

Duration RouteRateHandler::count_by_address(const request::Request& request) const {
  const os::IpAddress& address = request.client.address;
  if (fleet_limit_) return fleet_limiter(request).check(*fleet_limit_, address);
  return request.worker.addresses.check_rate(address, scope_, rate_, burst_, request.worker.loop.now());
}

}  // namespace proxyd::rate_limit
