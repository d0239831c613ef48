#include "handlers/cgi/php_site.h"

namespace proxyd::cgi {
namespace {

// Each costs a lookup. Only the last can be the script, and the others are folders with such names.
constexpr size_t kMostScriptNames = 4;

}  // namespace

PhpSite::PhpSite(const routing::RouteEntry& route, const routing::Guards& guards,
                 const config::Config& config)
    : route_(route),
      settings_(*route.settings.get<Settings>().php),
      checker_(route, guards),
      fallback_(settings_.fallback_path()),
      scripts_(std::make_shared<files::Site>(
          files::Files{.roots = {settings_.root}, .links_to = settings_.links_to},
          files::Site::Use::php_scripts)),
      has_plain_urls_(config.extensions.get<PlainRoots>().roots.contains(settings_.root)) {}

files::Lookup PhpSite::make_lookup(std::string_view path) const {
  files::Lookup lookup{.site = scripts_};
  std::vector<std::string>& tries = lookup.tries;
  tries.reserve(3);
  for (size_t at = 0;
       tries.size() < kMostScriptNames && (at = path.find(kScriptExtension, at)) != kNowhere;) {
    at += kScriptExtension.size();
    if (at == path.size() || path[at] == '/') tries.emplace_back(path.substr(0, at));
  }
  tries.push_back(concat(path, path.ends_with('/') ? "" : "/", settings_.index));
  if (!fallback_.empty() && fallback_ != tries.back()) tries.push_back(fallback_);
  return lookup;
}

request::Script& PhpSite::make_script(const request::Request& request,
                                      const files::LookupResult& found) const {
  Arena& arena = request.arena();
  const std::string_view asked = request.rewritten_target.path;
  auto& script = arena.make<request::Script>();
  // FPM caches what a link leads to, and would go on running the release before a deploy.
  const bool is_linked = !settings_.script_root && !found.real_root.empty();
  script.root = is_linked ? arena.copy(found.real_root) : settings_.servers_root();
  script.path = arena.join({"/", found.name});
  script.is_named = routing::is_under(asked, script.path);
  script.is_fallback = script.path == fallback_;
  if (script.is_named) script.path_info = asked.substr(script.path.size());
  const std::string_view folder = asked.substr(0, asked.size() - (asked.ends_with('/') ? 1 : 0));
  script.is_folder_index =
      folder_of(script.path) == folder && last_segment_of(script.path).substr(1) == settings_.index;
  return script;
}

Obstacle PhpSite::find_obstacle(request::Request& request) const {
  const request::Script& script = *request.script;
  const std::string_view prefix = stripped_prefix(route_);
  const std::string_view url = prefix.empty() ? script.path : request.arena().join({prefix, script.path});
  Obstacle obstacle = check_own_url(request, url);
  if (!obstacle && !prefix.empty() && has_plain_urls_) obstacle = check_own_url(request, script.path);
  if (obstacle) return obstacle;
  const bool is_rerouted = request.target.forwarded != request.sent_target;
  if (script.is_fallback || is_spelt_out(script) || is_rerouted)
    return checker_.check_pages(request, url, UrlChecker::Scope::route);
  const bool is_index = last_segment_of(url).substr(1) == settings_.index;
  return is_index ? checker_.check_pages(request, url, UrlChecker::Scope::folder) : Obstacle();
}

// The config itself has chosen a script that its `rewrite` spells out.
bool PhpSite::is_spelt_out(const request::Script& script) const {
  return script.is_named && route_.traits.rewrite_start.starts_with(script.path);
}

Obstacle PhpSite::check_own_url(request::Request& request, std::string_view url) const {
  const request::Script& script = *request.script;
  if (is_spelt_out(script)) return {};
  if (!script.is_named && (script.is_fallback || folder_of(script.path).empty()))
    return checker_.check_entry_script(request, url);
  const bool has_added_name = script.is_named && request.target.path.find(last_segment_of(url)) == kNowhere;
  return has_added_name ? checker_.check_unnamed_script(request, url) : checker_.check_script(request, url);
}

bool PhpSite::needs_redirect(const request::Request& request) const {
  const http::RequestHead& head = *request.routed_head;
  return request.script->is_folder_index && (head.method == "GET" || head.is_head()) &&
         !request.target.path.ends_with('/') && !route_.path.is_exact() && !is_rewritten(route_) &&
         request.target.forwarded == request.sent_target;
}

}  // namespace proxyd::cgi
