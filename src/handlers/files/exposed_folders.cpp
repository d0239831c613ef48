#include "handlers/files/exposed_folders.h"

#include <algorithm>
#include <map>

#include "config/wording.h"
#include "handlers/files/settings.h"
#include "request/routing/match.h"
#include "request/routing/route_traits.h"

namespace proxyd::files {
namespace {

// The folder under `root` that the route serves.
std::string served_folder(const config::Route& route, const std::string& root,
                          const routing::PathRule& path) {
  return route.get<routing::RouteTraits>().strips_prefix ? root : concat(root, path.literal());
}

// Empty if no folder above it is served.
std::string open_url_of(std::string_view folder,
                        const std::map<std::string, std::string, std::less<>>& open_urls) {
  for (size_t end = folder.rfind('/'); end != kNowhere && end > 0; end = folder.rfind('/', end - 1)) {
    if (const auto above = open_urls.find(folder.substr(0, end)); above != open_urls.end())
      return concat(above->second, folder.substr(end));
  }
  return {};
}

}  // namespace

void warn_of_exposed_folders(config::Binder& binder, const config::Node& root) {
  const std::vector<config::Route>& routes = binder.config().routes;
  const auto is_private = [](const config::Route& route) {
    return route.get<routing::Match>().is_internal && route.get<routing::RouteTraits>().strips_prefix &&
           route.get<Settings>().files;
  };
  if (!binder.context().wants_warnings || std::ranges::none_of(routes, is_private)) return;
  std::map<std::string, std::string, std::less<>> open_urls;  // by folder
  for (const config::Route& route : routes) {
    const auto& traits = route.get<routing::RouteTraits>();
    const auto& match = route.get<routing::Match>();
    if (!traits.serves_files || match.is_internal || traits.auth != nullptr ||
        traits.address_rules != nullptr)
      continue;
    for (const routing::PathRule& path : match.path_rules()) {
      if (path.is_regex()) continue;
      for (const std::string& folder : route.get<Settings>().files->roots)
        open_urls.emplace(served_folder(route, folder, path), path.literal());
    }
  }
  const std::vector<const config::Node*> nodes = items_of(*root.find("routes"));
  for (size_t index = 0; index < routes.size(); ++index) {
    if (!is_private(routes[index])) continue;
    for (const std::string& folder : routes[index].get<Settings>().files->roots) {
      const std::string url = open_url_of(folder, open_urls);
      if (url.empty() ||
          std::ranges::count(routes[index].get<routing::Match>().paths, url, &routing::PathRule::text) > 0)
        continue;
      binder.warn(nodes[index]->at,
                  concat("another route serves this internal route's folder to everyone, under ",
                         config::printable(url), ": move the folder out of that root"));
    }
  }
}

}  // namespace proxyd::files
