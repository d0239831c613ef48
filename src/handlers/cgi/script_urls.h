#pragma once

#include <string_view>

#include "request/routing/guards.h"

// A PHP script, and each page of an application, has several URLs. Routes see only the one in the request, so
// the others are checked here before a script runs.
namespace proxyd::cgi {

inline constexpr std::string_view kScriptExtension = ".php";

inline std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/')); }
// The last segment, with its slash.
inline std::string_view last_segment_of(std::string_view path) { return path.substr(folder_of(path).size()); }

// What `strip_prefix` removes on this route, with no slash at its end.
std::string_view stripped_prefix(const routing::RouteEntry& route);
inline bool is_rewritten(const routing::RouteEntry& route) {
  return route.traits.rewrites_target && !route.traits.strips_prefix;
}

// The REQUEST_URI for a request, once any Request::script has been set.
http::Target request_uri_of(const request::Request& request, const routing::RouteEntry& route);

// What keeps a request from its script, if anything.
struct Obstacle {
  const routing::RouteEntry* guard = nullptr;
  bool is_hidden = false;  // the script counts as missing

  explicit operator bool() const { return guard != nullptr || is_hidden; }
};

// Checks the other URLs of one route's scripts.
class UrlChecker {
 public:
  // Which paths a script answers: those under its own folder, or all that the route takes.
  enum class Scope : bool { folder, route };

  // Both arguments outlive this object.
  UrlChecker(const routing::RouteEntry& route, const routing::Guards& guards)
      : route_(route), guards_(guards) {}

  // For the URL of a script that the client has chosen.
  Obstacle check_script(request::Request& request, std::string_view url) const;
  // The same, for a client that did not write the extension. A route that hides every .php URL allows that.
  Obstacle check_unnamed_script(request::Request& request, std::string_view url) const;
  // For the URL of the script that answers every other path. An earlier route may hide it, but not refuse it.
  Obstacle check_entry_script(request::Request& request, std::string_view url) const;
  // Checks the pages that an application may take REQUEST_URI for. `script_url` is its SCRIPT_NAME.
  Obstacle check_pages(request::Request& request, std::string_view script_url, Scope scope) const;

 private:
  bool takes_leftovers(const routing::RouteEntry& other, request::Request& request) const;
  bool singles_out(const routing::RouteEntry& other, request::Request& request) const;
  bool takes_with_other_name(request::Request& request, std::string_view start) const;
  bool is_meant_for(request::Request& request, std::string_view bare) const;
  routing::Guards::Verdict judge(request::Request& request, std::string_view url) const;
  Obstacle check_page(request::Request& request, std::string_view folder, std::string_view rest) const;

  const routing::RouteEntry& route_;
  const routing::Guards& guards_;
};

// Runs the check of pages for a route that runs one PHP script and has no `php`.
class FixedScriptHandler final : public request::Handler {
 public:
  // `path` is the script's under the route. The other arguments outlive the handler.
  FixedScriptHandler(const routing::RouteEntry& route, const routing::Guards& guards, std::string_view path)
      : checker_(route, guards), url_(concat(stripped_prefix(route), path)) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override;

 private:
  UrlChecker checker_;
  std::string url_;
};

inline constexpr http::Fault kNoScript{http::FaultKind::not_found, "no such script or file", "routes[].php"};

}  // namespace proxyd::cgi
