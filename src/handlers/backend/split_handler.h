#pragma once

#include "handlers/backend/module.h"
#include "request/handler.h"

namespace proxyd::backend {

// Chooses among the backends that share a route's requests, and then does as BackendHandler does.
class SplitHandler final : public request::Handler {
 public:
  // `settings` has shares, and outlives the handler.
  explicit SplitHandler(const Settings& settings) : settings_(settings) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  const Settings& settings_;
};

}  // namespace proxyd::backend
