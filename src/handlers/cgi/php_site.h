#pragma once

#include <memory>

#include "handlers/cgi/script_urls.h"
#include "handlers/cgi/settings.h"
#include "handlers/files/lookup.h"

namespace proxyd::cgi {

// Decides which script of a `php` route may answer a request. It does no I/O.
class PhpSite {
 public:
  // The arguments outlive this object.
  PhpSite(const routing::RouteEntry& route, const routing::Guards& guards, const config::Config& config);

  // Looks for the scripts that could answer for this path, best first.
  files::Lookup make_lookup(std::string_view path) const;
  // `found` is the script that such a lookup gave.
  request::Script& make_script(const request::Request& request, const files::LookupResult& found) const;

  // These two need Request::script.
  Obstacle find_obstacle(request::Request& request) const;
  // The client asked for a folder without its slash, so the links in the page would be wrong.
  bool needs_redirect(const request::Request& request) const;

 private:
  bool is_spelt_out(const request::Script& script) const;
  Obstacle check_own_url(request::Request& request, std::string_view url) const;

  const routing::RouteEntry& route_;
  const Php& settings_;
  UrlChecker checker_;
  std::string fallback_;  // empty for `off`
  std::shared_ptr<const files::Site> scripts_;
  bool has_plain_urls_;  // some route serves the same root with no prefix and no rewrite
};

}  // namespace proxyd::cgi
