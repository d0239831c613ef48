#pragma once

#include "handlers/cgi/settings.h"
#include "protocol/cgi/variables.h"
#include "request/handler.h"
#include "request/routing/route_entry.h"

namespace proxyd::cgi {

// Has a body of unknown length buffered, since these servers see no body unless they are told its length.
class WholeBodyHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
};

// Gives Request::upstream_head its variables.
class VariablesHandler final : public request::Handler {
 public:
  // Both arguments outlive the handler.
  VariablesHandler(const routing::RouteEntry& route, const config::Config& config);

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  bool set_variables(request::Request& request) const;
  bool locate_script(const request::Request& request, Facts& facts) const;

  const routing::RouteEntry& route_;
  const Settings& settings_;
  const config::DefaultScript* job_script_ = nullptr;  // null unless the route has `job`
};

}  // namespace proxyd::cgi
