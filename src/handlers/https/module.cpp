#include "handlers/https/module.h"

#include "config/certificate_name.h"
#include "handlers/https/names.h"
#include "request/responders.h"
#include "request/routing/route_table.h"

namespace proxyd::https {
namespace {

using request::HandlerChain;
using request::Request;

constexpr std::string_view kChallengePath = "/.well-known/acme-challenge/";

// Takes only the token of a challenge in progress, so another ACME client behind proxyd still gets its own.
class ChallengeInterceptor final : public routing::Interceptor {
 public:
  // An authority validates many names from a few addresses, so no rate may apply.
  ChallengeInterceptor() : Interceptor("acme-challenge", "respond", Limits::none) {}

  bool takes(const Request& request, const routing::RouteTable& /*routes*/) const override {
    if (!request.target.path.starts_with(kChallengePath)) return false;
    const std::optional<certificates::Challenge>& challenge = challenge_for(request);
    return challenge && !challenge->token.empty() &&
           request.target.path.substr(kChallengePath.size()) == challenge->token &&
           (request.head.method == "GET" || request.head.is_head());
  }

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    return respond(request, stream, 200, challenge_for(request)->key_authorization, "text/plain");
  }

 private:
  static const std::optional<certificates::Challenge>& challenge_for(const Request& request) {
    return request.worker.certificates.table().find(config::name_of_host(request.host)).challenge;
  }
};

class RedirectInterceptor final : public routing::Interceptor {
 public:
  explicit RedirectInterceptor(const SecurePorts& ports)
      : Interceptor("https-redirect", "redirect", Limits::per_ip), ports_(ports) {}

  // A route that names a listener, and matches a plain request, can only be meant for plain requests.
  bool takes(const Request& request, const routing::RouteTable& routes) const override {
    if (request.client.scheme != "http" || request.connection.is_tls || port_for(request) == 0) return false;
    const routing::RouteEntry* route = routes.first_match(request);
    return route == nullptr || (!route->match.scheme && route->match.listener.empty());
  }

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    // The clients of a trusted proxy connect to that proxy's ports.
    const uint16_t port =
        request.client.peer_is_trusted && !request.client.is_proxy_itself ? 443 : port_for(request);
    const std::string_view target = request.sent_target.starts_with('/') ? request.sent_target : "/";
    http::ResponseHead& head = make_head(request, 308);
    head.fields.add("Location", request.arena().join({"https://", request.host,
                                                      port == 443 ? "" : concat(':', port), target}));
    return respond(request, stream, head, {});
  }

 private:
  // Returns 0 for a host that has no HTTPS.
  uint16_t port_for(const Request& request) const {
    const std::string host = config::name_of_host(request.host);
    auto found = ports_.by_name.find(host);
    if (found == ports_.by_name.end()) found = ports_.by_name.find(config::wildcard_over(host));
    return found != ports_.by_name.end() ? found->second : 0;
  }

  const SecurePorts& ports_;
};

routing::Interceptors make_interceptors(const config::Config& config) {
  routing::Interceptors interceptors;
  if (!config.automatic_names.empty()) interceptors.push_back(std::make_unique<ChallengeInterceptor>());
  if (const auto* ports = config.extensions.find<SecurePorts>())
    interceptors.push_back(std::make_unique<RedirectInterceptor>(*ports));
  return interceptors;
}

}  // namespace

const routing::Module kModule{.finish_config = collect_names, .interceptors = make_interceptors};

}  // namespace proxyd::https
