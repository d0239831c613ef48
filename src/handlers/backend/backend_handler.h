#pragma once

#include "handlers/backend/module.h"
#include "request/handler.h"

namespace proxyd::backend {

// Opens a backend's pool before the request first waits. A reload during that wait would otherwise leave this
// config's backend with no worker to resolve its names and check its health.
class PoolOpener final : public request::Handler {
 public:
  explicit PoolOpener(size_t backend) : backend_(backend) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  size_t backend_;  // index into Config::backends
};

// Sends Request::upstream_head and the body to a backend, by a Call, and relays the answer.
class BackendHandler final : public request::Handler {
 public:
  // `backend` is an index into Config::backends. `options` outlives the handler.
  BackendHandler(size_t backend, const Settings& options) : backend_(backend), options_(options) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  size_t backend_;
  const Settings& options_;
};

}  // namespace proxyd::backend
