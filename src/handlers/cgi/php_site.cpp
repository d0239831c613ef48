#include "handlers/cgi/php_site.h"

#include "handlers/cgi/variables_handler.h"

namespace proxyd::cgi {
namespace {

using Kind = PhpSite::Choice::Kind;

// Each costs a lookup. Only the last can be the script, and the others are folders with such names.
constexpr size_t kMostScriptNames = 4;

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/')); }
std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

PhpSite::PhpSite(const routing::RouteEntry& route, const routing::Guards& guards)
    : route_(route),
      guards_(guards),
      settings_(*route.settings.get<Settings>().php),
      fallback_(settings_.fallback_path()),
      scripts_(std::make_shared<files::Site>(
          files::Files{.roots = {settings_.root}, .links_to = settings_.links_to},
          files::Site::Use::php_scripts)) {}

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

PhpSite::Choice PhpSite::choose(const request::Request& request, const files::LookupResult& found) const {
  const std::string_view asked = request.rewritten_target.path;
  const std::string_view path = request.arena().join({"/", found.name});
  // FPM caches what a link leads to, and would go on running the release before a deploy.
  const bool is_linked = !settings_.script_root && !found.real_root.empty();
  request::Script script{.root = is_linked ? request.arena().copy(found.real_root) : settings_.servers_root(),
                         .path = path};
  if (routing::is_under(asked, path)) {
    script.path_info = asked.substr(path.size());
    script.is_named = true;
    return {Kind::named, script};
  }
  const std::string_view folder = asked.substr(0, asked.size() - (asked.ends_with('/') ? 1 : 0));
  return {folder_of(path) == folder && name_of(path) == settings_.index ? Kind::folder_index : Kind::fallback,
          script};
}

// A rewrite may give a script any URL. So the script's own is known only where the client's path shows it.
PhpSite::Obstacle PhpSite::find_obstacle(request::Request& request, const Choice& choice) const {
  if (!guards_.has_any()) return {};
  Arena& arena = request.arena();
  const request::Script& script = choice.script;
  const std::string_view asked = request.target.path;
  const bool is_entry = script.path == fallback_ || (folder_of(script.path).empty() && !script.is_named);
  if (is_entry && !script.is_named)
    return check_entry(request, arena.join({stripped_prefix(route_), script.path}));
  if (!script.is_named)
    return check_url(request, arena.join({asked, asked.ends_with('/') ? "" : "/", settings_.index}));
  if (script.path_info.empty() || !asked.ends_with(script.path_info)) return {};
  const std::string_view url = asked.substr(0, asked.size() - script.path_info.size());
  if (name_of(url) != name_of(script.path)) return {};
  const Obstacle obstacle = check_url(request, url);
  if (obstacle.guard != nullptr || obstacle.is_internal || (!is_entry && name_of(url) != settings_.index))
    return obstacle;
  return check_url(request, arena.join({folder_of(url), script.path_info}));
}

PhpSite::Obstacle PhpSite::check_entry(request::Request& request, std::string_view url) const {
  const routing::RouteEntry* const guard = check_url(request, url).guard;
  if (guard != nullptr &&
      (guard->traits.fixed_status != 404 || !guard->traits.admits(request.client.address)))
    return {guard};
  // Symfony takes the script's URL off as bytes, and so reads /index.phpadmin as /admin.
  const std::string_view asked = request.target.path;
  if (!asked.starts_with(url)) return {};
  return check_url(request, request.arena().join({folder_of(url), "/", asked.substr(url.size())}));
}

PhpSite::Obstacle PhpSite::check_url(request::Request& request, std::string_view url) const {
  if (const routing::RouteEntry* guard = guards_.find_refusal_of(request, route_, url)) return {guard};
  return {.is_internal = request.reach == request::Reach::external &&
                         guards_.internal_paths().find(request, route_, url) != nullptr};
}

bool PhpSite::needs_redirect(const request::Request& request, const Choice& choice) const {
  const http::RequestHead& head = *request.routed_head;
  const bool is_rewritten = route_.traits.rewrites_target && !route_.traits.strips_prefix;
  return choice.kind == Kind::folder_index && (head.method == "GET" || head.is_head()) &&
         !request.target.path.ends_with('/') && !route_.path.is_exact() && !is_rewritten &&
         request.target.forwarded == request.sent_target;
}

}  // namespace proxyd::cgi
