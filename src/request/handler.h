#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/check.h"
#include "request/request.h"

namespace proxyd::request {

class Handler;

// The remaining handlers of a route. Calling the chain runs the first handler, and passes it the rest.
class HandlerChain {
 public:
  explicit HandlerChain(std::span<const std::unique_ptr<const Handler>> handlers) : handlers_(handlers) {}

  http::ResponderPtr operator()(Request& request, http::Stream& stream) const;

 private:
  std::span<const std::unique_ptr<const Handler>> handlers_;
};

// One step of a route: an option, or the action at its end. A handler is built with the config, off the loop,
// and never changes, so the state of a request belongs in the Request or in a responder.
class Handler {
 public:
  virtual ~Handler() = default;

  // Makes the responder that will answer on `stream`, and does not use the stream yet. A handler may
  // - inspect or change the request and return `next(request, stream)`, which allocates nothing;
  // - return refuse(), respond() or a responder of its own, which ends the chain; or
  // - return make_filter(), to see the response of the rest.
  virtual http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const = 0;

  // Runs in place of handle() for `proxyctl explain`, with a request that has no backends and no job runner.
  // A handler that would send something overrides this, and so does one that has something to tell.
  virtual http::ResponderPtr explain(Request& request, http::Stream& stream, HandlerChain next,
                                     Explanation& /*explanation*/) const {
    return handle(request, stream, next);
  }
  // If this handler enforces the setting that a fault names, returns its value as the error log should show
  // it.
  virtual std::string describe_limit(std::string_view /*setting*/) const { return {}; }
};

inline http::ResponderPtr HandlerChain::operator()(Request& request, http::Stream& stream) const {
  PROXYD_CHECK(!handlers_.empty());
  const Handler& first = *handlers_.front();
  const HandlerChain rest(handlers_.subspan(1));
  if (request.explanation != nullptr) [[unlikely]]
    return first.explain(request, stream, rest, *request.explanation);
  return first.handle(request, stream, rest);
}

// A route of the config, compiled to the handlers that it configures.
struct Route {
  std::vector<std::unique_ptr<const Handler>> handlers;
  // The error handlers answer instead if the request fails before its final head.
  std::vector<std::unique_ptr<const Handler>> error_handlers;
  std::shared_ptr<const RouteReport> report;      // null if the route has nothing to put in one
  std::string_view server_name;                   // its first `host`
  const config::Origins::Line* origin = nullptr;  // null unless the config has the route
  bool is_logged = true;
};

}  // namespace proxyd::request
