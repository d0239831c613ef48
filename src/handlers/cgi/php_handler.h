#pragma once

#include "handlers/cgi/php_site.h"
#include "handlers/files/file_handlers.h"

namespace proxyd::cgi {

// Finds what answers a request to a `php` route. For a script, it sets Request::script and runs the rest of
// the chain. It serves any other file itself.
class PhpHandler final : public request::Handler {
 public:
  // The arguments outlive the handler.
  PhpHandler(const routing::RouteEntry& route, const routing::Guards& guards, const config::Config& config);

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  const Php& settings_;
  PhpSite site_;
  files::FileHandler static_files_;
};

}  // namespace proxyd::cgi
