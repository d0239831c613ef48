#pragma once

#include "handlers/files/file_responder.h"
#include "request/routing/route_table.h"

namespace proxyd::files {

// Serves the file that Request::rewritten_target names.
class FileHandler final : public request::Handler {
 public:
  // `route` and `guards` outlive the handler. If the site has a backend, a folder without an index file
  // counts as missing, so that the backend answers for it.
  FileHandler(std::shared_ptr<const Site> site, const routing::RouteEntry& route,
              const routing::Guards& guards)
      : site_(std::move(site)), route_(route), guards_(guards) {}
  // For the route's own `files`.
  FileHandler(const routing::RouteEntry& route, const routing::Guards& guards, Site::Use use)
      : FileHandler(std::make_shared<Site>(*route.settings.get<Settings>().files, use), route, guards) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;

  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  void add_tries(request::Request& request, FileRequest& wanted) const;

  std::shared_ptr<const Site> site_;
  const routing::RouteEntry& route_;
  const routing::Guards& guards_;
};

// Serves a file if there is one, and otherwise uses another route, like nginx's try_files. A subrequest looks
// for the file. If there is none, or if the request is an upgrade or is not a GET or HEAD, the request is
// rerouted: to `backend_route`, or by `files.reroute` if that is null.
class TryFilesHandler final : public request::Handler {
 public:
  TryFilesHandler(const routing::RouteEntry& route, const routing::Guards& guards,
                  const request::Route* backend_route);

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;
  http::ResponderPtr explain(request::Request& request, http::Stream& stream, request::HandlerChain next,
                             request::Explanation& explanation) const override;

 private:
  request::Route file_route_;
  const request::Route* backend_route_;
  const Files& settings_;
};

}  // namespace proxyd::files
