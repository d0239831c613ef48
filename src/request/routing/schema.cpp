#include "request/routing/schema.h"

#include <algorithm>

#include "config/other_proxies.h"
#include "config/wording.h"
#include "core/base/text.h"
#include "request/map_schema.h"
#include "request/routing/match.h"
#include "request/routing/route_checks.h"
#include "request/routing/shadowed_routes.h"
#include "request/template_schema.h"

namespace proxyd::routing {
namespace {

using namespace config;

// The names of every action, and for each action that has one, the action that may stand beside it.
struct Actions {
  std::vector<std::string_view> names;
  std::vector<std::pair<std::string_view, std::string_view>> fallbacks;
};

std::vector<Key> keys_from(std::vector<Key> (*hook)()) {
  return hook != nullptr ? hook() : std::vector<Key>();
}

void check_action(Binder& binder, const Node& node, const Actions& actions) {
  std::vector<std::string_view> given = keys_in(node, actions.names);
  for (const auto& [action, fallback] : actions.fallbacks) {
    if (std::ranges::count(given, fallback) > 0) std::erase(given, action);
  }
  allow_one(binder, node, given);
  const auto is_misspelt_action = [&actions](const Entry& entry) {
    return std::ranges::count(actions.names, entry.key) == 0 &&
           (nearest(entry.key, actions.names) || !advice_on_directive(entry.key).empty());
  };
  if (given.empty() && std::ranges::none_of(node.entries, is_misspelt_action))
    binder.mistake(node.at, concat("this route needs an action: ", alternatives(actions.names)));
}

// Each of the route's paths must give the group, unless one of its hosts does.
void check_captures(Binder& binder, const Node& node, const Route& route) {
  const auto& match = route.get<Match>();
  const size_t highest = std::max({route.get<RouteTraits>().highest_capture, match.when.highest_capture(),
                                   match.unless.highest_capture()});
  const auto has_group = [highest](const auto& rule) { return highest <= rule.regex.capture_count(); };
  if (std::ranges::all_of(match.path_rules(), has_group) || std::ranges::any_of(match.hosts, has_group))
    return;
  binder.mistake(node.at, concat("this route uses $", highest,
                                 ", but has no `path_regex` or `host` with that many groups"));
}

void begin_config(Binder& binder, const Node& root) {
  request::begin_templates(binder);
  define_route_groups(binder, root);
}

void check_route(Binder& binder, const Node& node, const Route& route, Modules modules,
                 const Actions& actions) {
  if (node.kind != Node::Kind::map && node.kind != Node::Kind::null) return;
  check_action(binder, node, actions);
  check_match(binder, node, route.get<Match>());
  for (const Module* module : modules) {
    if (module->check_route != nullptr) module->check_route(binder, node, route);
  }
  check_captures(binder, node, route);
}

Type<Route> defaults_type(Modules modules) {
  auto section = std::make_shared<Section>();
  for (const Module* module : modules)
    std::ranges::move(keys_from(module->option_keys), back_inserter(section->keys));
  return {{"section", section}, [section, modules](Binder& binder, const Node& node, Route& defaults) {
            binder.bind(*section, node, &defaults);
            for (const Module* module : modules) {
              if (module->check_defaults != nullptr) module->check_defaults(binder, node, defaults);
            }
          }};
}

// A route starts as a copy of `route_defaults`, so an option that it leaves out must not be bound again.
Type<Route> route_type(Modules modules, const Section& options) {
  auto section = std::make_shared<Section>(Section{.keys = match_keys()});
  Actions actions;
  for (const Module* module : modules) {
    for (Key& key : keys_from(module->action_keys)) {
      actions.names.push_back(key.name);
      if (!module->fallback_action.empty()) actions.fallbacks.emplace_back(key.name, module->fallback_action);
      section->keys.push_back(std::move(key));
    }
  }
  for (Key key : options.keys) {
    key.fallback = Default::unset("`route_defaults`");
    key.is_listed_elsewhere = true;
    section->keys.push_back(std::move(key));
  }
  return {{"section", section}, [section, modules, actions](Binder& binder, const Node& node, Route& route) {
            route = binder.config().route_defaults;
            binder.bind(*section, node, &route);
            route.edit<Match>().index = static_cast<uint32_t>(binder.config().routes.size() - 1);
            if (const auto given = keys_in(node, actions.names); !given.empty())
              route.edit<Match>().action = given.front();
            describe_route(modules, binder.config(), route);
            check_route(binder, node, route, modules, actions);
          }};
}

void check_routes(Binder& binder, const Node& node, const std::vector<Route>& routes) {
  if (routes.empty())
    binder.mistake(node.at, "at least one route is needed, such as `- backend: 127.0.0.1:8000`");
  if (binder.context().wants_warnings) warn_of_shadowed_routes(binder, node, routes);
}

}  // namespace

RouteSchema make_route_schema(Modules modules) {
  const Type<Route> defaults = defaults_type(modules);
  return {.begin = begin_config,
          .maps = request::maps_type(),
          .defaults = defaults,
          .routes = checked(list_of(route_type(modules, *defaults.shape.section)), check_routes),
          .finish = [modules](Binder& binder, const Node& root) {
            for (const Module* module : modules) {
              if (module->finish_config != nullptr) module->finish_config(binder, root);
            }
          }};
}

}  // namespace proxyd::routing
