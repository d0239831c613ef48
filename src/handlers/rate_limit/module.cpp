#include "handlers/rate_limit/module.h"

#include "config/route_types.h"
#include "request/limit_text.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"

namespace proxyd::rate_limit {
namespace {

using namespace config;
using http::Fault;
using http::FaultKind;
using request::HandlerChain;
using request::Request;

constexpr Fault kTooManyRequests{FaultKind::per_ip_requests, "this address has too many requests in progress",
                                 "clients.per_ip.requests"};
constexpr Fault kTooFast{FaultKind::per_ip_rate, "this address is sending requests too fast",
                         "clients.per_ip.rate"};
constexpr Fault kTooFastForRoute{FaultKind::route_rate, "this address is using the route too fast",
                                 "routes[].rate"};

struct Settings {
  std::optional<Rate> rate;
  std::optional<uint32_t> burst;
};

// Counts the request against `rate`. Returns zero if it is allowed, or else how long the client must wait.
// Each `bucket` has a separate count.
Duration count_request(const Request& request, uint64_t bucket, const Rate& rate,
                       std::optional<uint32_t> burst) {
  return request.worker.addresses.check_rate(request.client.address, bucket, rate,
                                             burst.value_or(rate.one_seconds_worth()),
                                             request.worker.loop.now());
}

// Applies `clients.per_ip`, and decides for later handlers whether the client is exempt.
class ClientLimitsHandler final : public request::Handler {
 public:
  explicit ClientLimitsHandler(const PerIp& limits) : limits_(limits) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (!request.is_root()) return next(request, stream);
    const os::IpAddress& address = request.client.address;
    // A trusted proxy's address stands for many clients, so requests attributed to it are not limited.
    request.is_exempt = request.client.is_proxy_itself || limits_.exempt.contains(address);
    // An exempt address's spool files are counted too, since a full spool evicts its largest user.
    request.spool_charge = {address};
    if (request.is_exempt) return next(request, stream);
    request.spool_charge = {address, limits_.spool, limits_.download_spool};
    if (limits_.requests != kUnlimited &&
        !request.worker.addresses.claim(request.permit, address, limits::Count::requests, 1,
                                        limits_.requests))
      return refuse(request, stream, kTooManyRequests);
    const Duration wait =
        limits_.rate ? count_request(request, 0, *limits_.rate, limits_.burst) : Duration::zero();
    return wait == Duration::zero() ? next(request, stream)
                                    : refuse(request, stream, kTooFast.with_retry_after(wait));
  }

 private:
  const PerIp& limits_;
};

class RouteRateHandler final : public request::Handler {
 public:
  RouteRateHandler(const Settings& settings, uint64_t bucket) : settings_(settings), bucket_(bucket) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (request.is_exempt || !request.is_root()) return next(request, stream);
    const Duration wait = count_request(request, bucket_, *settings_.rate, settings_.burst);
    if (wait == Duration::zero()) return next(request, stream);
    return refuse(request, stream, kTooFastForRoute.with_retry_after(wait));
  }

  std::string describe_limit(std::string_view setting) const override {
    return setting == kTooFastForRoute.setting ? request::limit_text(*settings_.rate, settings_.burst) : "";
  }

 private:
  const Settings& settings_;
  uint64_t bucket_;  // the route's identity, so that its counts survive a reload
};

std::vector<Key> option_keys() {
  return {
      overriding(&Settings::burst,
                 route_key("rate", &Settings::rate, rate(), "off",
                           "The maximum rate of requests to this route from one client address. Each route "
                           "has its own count. Addresses in `clients.per_ip.exempt` are not limited.")),
      route_key("burst", &Settings::burst, optional(number({.min = 1, .off = kUnlimited})),
                Default::unset("one second's worth, at least 1"),
                "The number of requests that one address may send at once before `rate` applies."),
  };
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  if (!route.get<Settings>().rate) routing::warn_of_unused(binder, node, {"burst"}, "`rate`");
}

// A generated route has no rate, so polling a ticket does not use up the rate of the job's route.
void install(routing::RouteBuilder& route) {
  route.add<ClientLimitsHandler>(routing::Phase::client_limits, std::cref(route.config().clients.per_ip));
  const auto& settings = route.settings<Settings>();
  if (settings.rate && !route.traits().is_generated)
    route.add<RouteRateHandler>(routing::Phase::route_limits, std::cref(settings),
                                route.entry().match.identity());
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .check_route = check_route, .install = install};

}  // namespace proxyd::rate_limit
