#pragma once

#include <string>
#include <vector>

#include "config/types.h"
#include "handlers/backend/module.h"
#include "request/handler.h"

namespace proxyd::auth {

// A route's `auth.forward`.
struct Forward {
  size_t backend = 0;  // index into Config::backends
  std::string path;
  std::vector<std::string> copy_headers;
};

config::Type<Forward> forward_type();

// Asks a service about each request, by a subrequest, and lets the request on only after a 2xx.
class ForwardHandler final : public request::Handler {
 public:
  // `settings` outlives the handler. A request that has passed `check` goes straight on.
  ForwardHandler(const Forward& settings, request::AuthState::Check check);

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  const Forward& settings_;
  request::AuthState::Check check_;
  backend::Settings call_options_{.priority = config::Priority::normal};
  request::Route service_route_;
};

}  // namespace proxyd::auth
