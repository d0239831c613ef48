#include "handlers/files/exposed_folders.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "config/wording.h"
#include "handlers/files/settings.h"
#include "request/routing/match.h"
#include "request/routing/matcher.h"
#include "request/routing/route_traits.h"

namespace proxyd::files {
namespace {

// The folder under `root` that the route serves.
std::string served_folder(const config::Route& route, const std::string& root,
                          const routing::PathRule& path) {
  return route.get<routing::RouteTraits>().strips_prefix ? root : concat(root, path.literal());
}

struct OpenFolder {
  std::string url;  // with no slash at its end
  size_t route = 0;
};
using OpenFolders = std::map<std::string, OpenFolder, std::less<>>;

std::optional<OpenFolder> find_open(std::string_view folder, const OpenFolders& open_folders) {
  for (size_t end = folder.size(); end != kNowhere && end > 0; end = folder.rfind('/', end - 1)) {
    if (const auto above = open_folders.find(folder.substr(0, end)); above != open_folders.end())
      return OpenFolder{concat(above->second.url, folder.substr(end)), above->second.route};
  }
  return std::nullopt;
}

// Whether `match` takes every request for `url` to the hosts of `open`, apart from conditions.
bool takes(const routing::Match& match, std::string_view url, const routing::Match& open) {
  const auto has_host = [&match](const routing::HostRule& host) {
    return std::ranges::count(match.hosts, host.text, &routing::HostRule::text) > 0;
  };
  return (match.hosts.empty() || (!open.hosts.empty() && std::ranges::all_of(open.hosts, has_host))) &&
         std::ranges::any_of(match.paths, [url](const routing::PathRule& path) {
           return !path.is_regex() && !path.is_exact() && routing::is_under(url, path.text);
         });
}

}  // namespace

void warn_of_exposed_folders(config::Binder& binder, const config::Node& root) {
  const std::vector<config::Route>& routes = binder.config().routes;
  const auto is_private = [](const config::Route& route) {
    return route.get<routing::Match>().is_internal && route.get<routing::RouteTraits>().strips_prefix &&
           route.get<Settings>().files;
  };
  if (!binder.context().wants_warnings || std::ranges::none_of(routes, is_private)) return;
  OpenFolders open_folders;
  for (size_t index = 0; index < routes.size(); ++index) {
    const config::Route& route = routes[index];
    const auto& traits = route.get<routing::RouteTraits>();
    const auto& match = route.get<routing::Match>();
    if (!traits.serves_files || match.is_internal || match.client || traits.auth != nullptr ||
        traits.address_rules != nullptr)
      continue;
    for (const routing::PathRule& path : match.path_rules()) {
      if (path.is_regex() || path.is_exact()) continue;
      for (const std::string& folder : route.get<Settings>().files->roots)
        open_folders.emplace(served_folder(route, folder, path), OpenFolder{path.text, index});
    }
  }
  const std::vector<const config::Node*> nodes = items_of(*root.find("routes"));
  for (size_t index = 0; index < routes.size(); ++index) {
    if (!is_private(routes[index])) continue;
    for (const std::string& folder : routes[index].get<Settings>().files->roots) {
      const std::optional<OpenFolder> open = find_open(folder, open_folders);
      if (!open) continue;
      const auto takes_url = [&](const config::Route& route) {
        return takes(route.get<routing::Match>(), open->url, routes[open->route].get<routing::Match>());
      };
      if (takes_url(routes[index]) || std::ranges::any_of(std::span(routes).first(open->route), takes_url))
        continue;
      binder.warn(nodes[index]->at,
                  concat("another route serves this internal route's folder to everyone, under ",
                         config::printable(open->url.empty() ? "/" : open->url),
                         ": move the folder out of that root"));
    }
  }
}

}  // namespace proxyd::files
