#include "handlers/backend/module.h"

#include "config/balancing.h"
#include "config/route_types.h"
#include "config/schema.h"
#include "handlers/backend/backend_handler.h"
#include "handlers/backend/split_handler.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"
#include "request/template.h"

namespace proxyd::backend {
namespace {

using config::Default;
using config::route_key;

std::vector<config::Key> action_keys() {
  const config::Type<size_t> reference = config::backend_reference();
  const auto read = [reference](config::Binder& binder, const config::Node& node, void* route) {
    auto& settings = static_cast<config::Route*>(route)->edit<Settings>();
    size_t& backend = settings.backend.emplace();
    if (node.kind != config::Node::Kind::map) return reference.read(binder, node, backend);
    settings.shares = read_shares(binder, node, reference);
    if (!settings.shares.empty()) backend = largest_share(settings.shares).backend;
  };
  return {
      {"backend",
       {reference.shape.words + ", or a map of those to shares"},
       Default::unset("none"),
       "Action: proxy the request to this backend, or [split the "
       "requests](backends.md#shares-between-backends) "
       "between several, as in `{blue: 95, green: 5}`. Routes that give the same address share one backend "
       "with default settings.",
       read}};
}

config::Type<config::TemplatePtr> split_key() {
  const config::Type<config::TemplatePtr> key = config::hash_key();
  return {{key.shape.words + ", or `off`"},
          [key](config::Binder& binder, const config::Node& node, config::TemplatePtr& value) {
            config::is_off(node) ? value.reset() : key.read(binder, node, value);
          }};
}

// The backends that may get a request of the route.
std::vector<size_t> backends_of(const Settings& settings) {
  if (settings.shares.empty()) return {*settings.backend};
  std::vector<size_t> backends;
  backends.reserve(settings.shares.size());
  for (const Share& share : settings.shares) backends.push_back(share.backend);
  return backends;
}

std::vector<config::Key> option_keys() {
  return {
      route_key(
          "split_by", &Settings::split_by, split_key(), "off",
          "With shares in `backend`, requests for which this has the same value, such as `$cookie_session`, "
          "go to the same backend. If it is off or empty, the choice is random."),
      route_key("response_timeout", &Settings::response_timeout, optional(config::timeout()),
                Default::unset("the backend's"),
                "How long a server may go without progress. It replaces the backend's `response_timeout` for "
                "this route."),
      route_key("priority", &Settings::priority, config::one_of<config::Priority>({"high", "normal", "low"}),
                "normal",
                "The request's priority in queues. When a backend's queue is full, a new request evicts a "
                "waiting request of lower priority."),
  };
}

void describe_action(const config::Config& config, const config::Route& route, routing::RouteTraits& traits) {
  const auto& settings = route.get<Settings>();
  if (!settings.backend) return;
  traits.uses_target = traits.reaches_application = traits.calls_backend = true;
  const auto note_groups = [&traits](const config::TemplatePtr& key) {
    if (key) traits.highest_capture = std::max(traits.highest_capture, key->highest_capture());
  };
  if (!settings.shares.empty()) note_groups(settings.split_by);
  for (const size_t backend : backends_of(settings)) {
    traits.add_backend(config, backend);
    traits.destination += concat("backend ", backend, ';');
    // After a mistake, the index may name no backend.
    if (backend >= config.backends.size()) continue;
    note_groups(config.backends[backend].balance.hash_key);
    note_groups(config.backends[backend].queue.fair_by.key);
  }
}

void check_route(config::Binder& binder, const config::Node& node, const config::Route& route) {
  const auto& traits = route.get<routing::RouteTraits>();
  if (!traits.reaches_application) routing::warn_of_unused(binder, node, {"priority"}, "`backend` or `job`");
  if (!traits.calls_backend) routing::warn_of_unused(binder, node, {"response_timeout"}, "`backend`");
  const config::Node* backend = node.find("backend");
  if (backend == nullptr || backend->kind != config::Node::Kind::map)
    routing::warn_of_unused(binder, node, {"split_by"}, "shares in `backend`");
}

void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (!settings.backend) return;
  for (const size_t backend : backends_of(settings)) route.add<PoolOpener>(routing::Phase::prepare, backend);
  if (settings.shares.size() > 1) return route.add<SplitHandler>(routing::Phase::action, std::cref(settings));
  route.add<BackendHandler>(routing::Phase::action, *settings.backend, std::cref(settings));
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys,
                              .option_keys = option_keys,
                              .describe = describe_action,
                              .check_route = check_route,
                              .install = install};

}  // namespace proxyd::backend
