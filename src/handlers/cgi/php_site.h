#pragma once

#include <memory>

#include "handlers/cgi/settings.h"
#include "handlers/files/lookup.h"
#include "request/routing/guards.h"

namespace proxyd::cgi {

inline constexpr std::string_view kScriptExtension = ".php";

// Decides which script of a `php` route may answer a request. It does no I/O.
class PhpSite {
 public:
  // A script that a lookup has found.
  struct Choice {
    enum class Kind : uint8_t { named, folder_index, fallback };
    Kind kind;
    request::Script script;
  };
  // What stands between a request and a script, if anything.
  struct Obstacle {
    const routing::RouteEntry* guard = nullptr;
    bool is_internal = false;
  };

  // Both arguments outlive this object.
  PhpSite(const routing::RouteEntry& route, const routing::Guards& guards);

  // Looks for the scripts that could answer for this path, best first.
  files::Lookup make_lookup(std::string_view path) const;
  // `found` is the script that such a lookup gave.
  Choice choose(const request::Request& request, const files::LookupResult& found) const;
  // Routes see only the request's own path, and the same script has other URLs.
  Obstacle find_obstacle(request::Request& request, const Choice& choice) const;
  // The client asked for a folder without its slash, so the links in the page would be wrong.
  bool needs_redirect(const request::Request& request, const Choice& choice) const;

 private:
  Obstacle check_entry(request::Request& request, std::string_view url) const;
  Obstacle check_url(request::Request& request, std::string_view url) const;

  const routing::RouteEntry& route_;
  const routing::Guards& guards_;
  const Php& settings_;
  std::string fallback_;  // empty for `off`
  std::shared_ptr<const files::Site> scripts_;
};

}  // namespace proxyd::cgi
