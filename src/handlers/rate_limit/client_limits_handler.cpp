#include "handlers/rate_limit/client_limits_handler.h"

#include "core/base/text.h"
#include "handlers/rate_limit/fleet_limiter.h"
#include "request/explanation.h"
#include "request/limit_text.h"
#include "request/responders.h"

namespace proxyd::rate_limit {
namespace {

constexpr http::Fault kTooManyRequests{http::FaultKind::per_ip_requests,
                                       "this address has too many requests in progress",
                                       "clients.per_ip.requests"};
constexpr http::Fault kTooFast{http::FaultKind::per_ip_rate, "this address is sending requests too fast",
                               "clients.per_ip.rate"};

}  // namespace

ClientLimitsHandler::ClientLimitsHandler(const config::Config& config) : limits_(config.clients.per_ip) {
  if (!limits_.rate) return;
  burst_ = limits_.burst.value_or(limits_.rate->one_seconds_worth());
  if (config.fleet.redis) fleet_limit_.emplace(kTooFast.setting, *limits_.rate, burst_);
}

http::ResponderPtr ClientLimitsHandler::handle(request::Request& request, http::Stream& stream,
                                               request::HandlerChain next) const {
  if (!request.is_root()) return next(request, stream);
  classify(request);
  if (request.is_exempt) return next(request, stream);
  const os::IpAddress& address = request.client.address;
  limits::AddressTable& table = request.worker.addresses;
  if (limits_.requests != kUnlimited &&
      !table.claim(request.permit, address, limits::Count::requests, 1, limits_.requests))
    return refuse(request, stream, kTooManyRequests);
  if (!limits_.rate) return next(request, stream);
  const Duration wait = fleet_limit_
                            ? fleet_limiter(request).check(*fleet_limit_, address)
                            : table.check_rate(address, 0, *limits_.rate, burst_, request.worker.loop.now());
  return wait == Duration::zero() ? next(request, stream)
                                  : refuse(request, stream, kTooFast.with_retry_after(wait));
}

http::ResponderPtr ClientLimitsHandler::explain(request::Request& request, http::Stream& stream,
                                                request::HandlerChain next,
                                                request::Explanation& explanation) const {
  if (!request.is_root()) return next(request, stream);
  classify(request);
  explanation.note("clients.per_ip", request.is_exempt ? "exempt" : describe_limits());
  return next(request, stream);
}

void ClientLimitsHandler::classify(request::Request& request) const {
  const os::IpAddress& address = request.client.address;
  // A trusted proxy's address stands for many clients, so requests attributed to it are not limited.
  request.is_exempt = request.client.is_proxy_itself || limits_.exempt.contains(address);
  // An exempt address's spool files are counted too, since a full spool evicts its largest user.
  request.spool_charge = {address};
  if (!request.is_exempt) request.spool_charge = {address, limits_.spool, limits_.download_spool};
}

std::string ClientLimitsHandler::describe_limits() const {
  const auto count = [](uint32_t limit) { return limit == kUnlimited ? "off" : concat(limit); };
  const std::string spool = request::limit_text(limits_.spool);
  return concat("connections ", count(limits_.connections), "; requests ", count(limits_.requests),
                "; spool ", spool.empty() ? "off" : spool, "; rate ",
                limits_.rate ? request::limit_text(*limits_.rate, limits_.burst) : "off",
                fleet_limit_ ? kFleetNote : "");
}

}  // namespace proxyd::rate_limit
