#include "config/route_types.h"
#include "handlers/local/error_pages.h"
#include "handlers/local/module.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::local {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

constexpr http::Fault kQuitting{http::FaultKind::shutting_down, "the daemon is quitting"};

struct ReadySettings {
  bool is_on = false;
};

class ReadyHandler final : public request::Handler {
 public:
  explicit ReadyHandler(const ErrorPages& pages) : pages_(pages) {}

  // The 503 is the expected answer to a load balancer's health check, so it is not counted as a fault.
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    if (request.worker.quitting) return respond_with_fault(request, stream, pages_, kQuitting);
    return respond(request, stream, 200, "ready\n", request::kPlainText);
  }

 private:
  const ErrorPages& pages_;
};

std::vector<Key> ready_keys() {
  return {route_key("ready", &ReadySettings::is_on, boolean(), "false",
                    "Action: answer a readiness check with 200, or with 503 once proxyd is shutting down.")};
}

void install_ready(routing::RouteBuilder& route) {
  if (route.settings<ReadySettings>().is_on)
    route.add<ReadyHandler>(routing::Phase::action, std::cref(route.settings<ErrorPages>()));
}

}  // namespace

const routing::Module kReadyModule{.action_keys = ready_keys, .install = install_ready};

}  // namespace proxyd::local
