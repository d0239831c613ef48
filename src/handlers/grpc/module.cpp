#include "handlers/grpc/module.h"

#include <algorithm>

#include "config/route_types.h"
#include "protocol/http/grpc.h"
#include "request/filter.h"
#include "request/request_body.h"
#include "request/routing/route_builder.h"

namespace proxyd::grpc {
namespace {

using request::HandlerChain;
using request::Request;

// Ends a call at its deadline, whether it is queued or at a server.
class DeadlineFilter final : public request::Filter {
 public:
  DeadlineFilter(Request& request, http::Stream& stream) : Filter(request, stream) {}

  void start() override {
    request().worker.loop.arm_at(deadline_, *request().grpc->deadline);
    Filter::start();
  }

 private:
  void cancel() override {
    deadline_.cancel();
    Filter::cancel();
  }

  void send_end(const http::Fields& trailers) override {
    deadline_.cancel();
    outer().send_end(trailers);
  }

  void on_deadline() { outer().abort(kDeadlineExceeded); }

  Timer deadline_{Callback::to<&DeadlineFilter::on_deadline>(this)};
};

struct Settings {
  bool is_on = true;
};

class CallHandler final : public request::Handler {
 public:
  explicit CallHandler(Duration stream_timeout) : stream_timeout_(stream_timeout) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (request.body == nullptr || !request.job_queue.empty() || !is_call(*request.routed_head))
      return next(request, stream);
    request.body->stream_without_limits(stream_timeout_);
    // A gRPC server refuses a call without `TE: trailers`.
    request.upstream_head->accepts_trailers = true;
    const std::optional<Duration> timeout = parse_timeout(request.routed_head->fields.joined(kTimeoutField));
    request.grpc.emplace();
    if (!timeout) return next(request, stream);
    request.grpc->deadline = request.began + *timeout;
    return request::make_filter<DeadlineFilter>(request, stream, next);
  }

 private:
  Duration stream_timeout_;
};

std::vector<config::Key> option_keys() {
  return {config::route_key(
      "grpc", &Settings::is_on, config::boolean(), "true",
      "Stream [gRPC calls](grpc.md#calls) to backends that have `protocol: http2`. With `false`, a call "
      "is an ordinary request, with the usual limits.")};
}

// Any client can name gRPC's type, so a server that needs shielding from slow clients never gets a stream.
void install(routing::RouteBuilder& route) {
  if (!route.traits().calls_backend || !route.settings<Settings>().is_on) return;
  Duration stream_timeout{};
  for (const size_t index : route.traits().backends) {
    const config::Backend& backend = route.config().backends[index];
    if (backend.protocol != config::Protocol::http2) return;
    stream_timeout = std::max(stream_timeout, backend.stream_timeout);
  }
  route.add<CallHandler>(routing::Phase::before_body, stream_timeout);
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .install = install};

}  // namespace proxyd::grpc
