#include "handlers/jobs/module.h"

#include <algorithm>
#include <map>

#include "config/route_types.h"
#include "config/schema.h"
#include "handlers/backend/backend_handler.h"
#include "handlers/buffering/module.h"
#include "handlers/jobs/front/job_handlers.h"
#include "handlers/jobs/front/ticket_locator.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"
#include "request/routing/route_table.h"

namespace proxyd::jobs {
namespace {

using config::Default;
using routing::Phase;

std::vector<config::Key> action_keys() {
  return {route_key("job", &RouteSettings::queue, optional(config::job_reference()), Default::unset("none"),
                    "Action: store the request in this job queue, answer 202, and deliver the request to the "
                    "queue's backend later.")};
}

std::vector<config::Key> option_keys() {
  return {route_key("async", &RouteSettings::async, config::one_of<Async>({"always", "on_request"}), "always",
                    "Which requests a `job` route queues. `on_request` queues only those with `Prefer: "
                    "respond-async`, and sends the rest straight to the queue's backend.")};
}

void describe_action(const config::Config& config, const config::Route& route, routing::RouteTraits& traits) {
  const auto& settings = route.get<RouteSettings>();
  if (!settings.queue || settings.serves_tickets) return;
  traits.uses_target = traits.reaches_application = traits.has_reserved_routes = true;
  if (settings.async == Async::on_request) traits.calls_backend = true;
  traits.destination += concat("job ", *settings.queue, ';');
  // If the config has a mistake, the index may be out of range.
  if (*settings.queue >= config.jobs.size()) return;
  traits.largest_stored_body = config.jobs[*settings.queue].max_body.bytes;
  traits.add_backend(config, config.jobs[*settings.queue].backend);
}

void check_route(config::Binder& binder, const config::Node& node, const config::Route& route) {
  const auto& settings = route.get<RouteSettings>();
  if (!settings.queue) return routing::warn_of_unused(binder, node, {"async"}, "`job`");
  const config::Node* buffer_request = node.find("buffer_request");
  if (settings.async == Async::always && buffer_request != nullptr &&
      !route.get<buffering::Settings>().buffer_request)
    binder.warn(buffer_request->at, "a job is always buffered");
}

// A job does not record the route that took it, so its ticket can have only one `auth`.
void check_ticket_auth(config::Binder& binder, const config::Node& root) {
  const config::Config& config = binder.config();
  const auto auth_of = [](const config::Route& route) { return route.get<routing::RouteTraits>().auth; };
  if (config.jobs.empty() || std::ranges::none_of(config.routes, auth_of)) return;
  const std::vector<const config::Node*> nodes = items_of(*root.find("routes"));
  std::map<size_t, request::AuthState::Check> by_queue;
  for (size_t index = 0; index < config.routes.size(); ++index) {
    const config::Route& route = config.routes[index];
    const std::optional<size_t> queue = route.get<RouteSettings>().queue;
    if (!queue || *queue >= config.jobs.size() || !config.jobs[*queue].status_path) continue;
    if (auth_of(route) == nullptr && route.get<routing::Match>().is_internal)
      binder.warn(nodes[index]->at,
                  "tickets do not get the `auth` of a route that reroutes here: give this route its own");
    if (auth_of(route) != nullptr &&
        by_queue.emplace(*queue, auth_of(route)).first->second != auth_of(route) &&
        route.get<routing::Match>().hosts.empty())
      binder.warn(nodes[index]->at,
                  "this queue's tickets have the `auth` of its first route: put one `auth` in "
                  "`route_defaults`, or use two queues");
  }
}

// Generates a ticket route for each route with a `job`, with the same listener, scheme, hosts and options. A
// client matches the first ticket route whose `allow` and `deny` admit it. Copies that match any client come
// last, so that a client whom no route admits gets 403.
std::vector<config::Route> ticket_routes(const config::Config& config) {
  std::vector<config::Route> admitting;
  std::vector<config::Route> refusing;
  for (const config::Route& source : config.routes) {
    const std::optional<size_t> queue = source.get<RouteSettings>().queue;
    if (!queue || !config.jobs[*queue].status_path) continue;
    const auto& match = source.get<routing::Match>();
    config::Route route = source;
    route.edit<RouteSettings>().serves_tickets = true;
    route.edit<routing::Match>() = {.name = match.name,
                                    .index = match.index,
                                    .listener = match.listener,
                                    .scheme = match.scheme,
                                    .hosts = match.hosts,
                                    .paths = {{.text = *config.jobs[*queue].status_path}},
                                    .client = match.client};
    if (const routing::AddressRules* rules = source.get<routing::RouteTraits>().address_rules) {
      refusing.push_back(route);
      route.edit<routing::Match>().admitted_by = rules;
    }
    admitting.push_back(std::move(route));
  }
  std::ranges::move(refusing, back_inserter(admitting));
  const auto auth_of = [](const config::Route& route) { return route.get<routing::RouteTraits>().auth; };
  const bool differ = std::ranges::adjacent_find(admitting, std::not_equal_to(), auth_of) != admitting.end();
  for (config::Route& route : admitting) route.edit<RouteSettings>().may_differ_in_auth = differ;
  return admitting;
}

void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<RouteSettings>();
  if (!settings.queue) return;
  if (settings.async == Async::on_request)
    route.add<request::FilterHandler<VaryByPreferenceFilter>>(Phase::vary);
  if (settings.may_differ_in_auth)
    route.add<TicketLocator>(Phase::prepare, std::cref(route.entry()), std::cref(route.table().reserved()));
  if (settings.serves_tickets)
    return route.add<TicketHandler>(Phase::action, route.entry().path.text,
                                    std::cref(route.table().reserved()));
  const config::JobQueue& queue = route.config().jobs[*settings.queue];
  route.add<backend::PoolOpener>(Phase::prepare, queue.backend);
  route.add<QueueOrProxyHandler>(Phase::before_body, std::cref(queue), settings.async);
  route.add<SubmitHandler>(Phase::action, std::cref(queue), std::cref(route.entry().settings));
  if (settings.async == Async::on_request)
    route.add<backend::BackendHandler>(Phase::action, queue.backend,
                                       std::cref(route.settings<backend::Settings>()));
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys,
                              .option_keys = option_keys,
                              .describe = describe_action,
                              .check_route = check_route,
                              .finish_config = check_ticket_auth,
                              .reserved_routes = ticket_routes,
                              .install = install};

}  // namespace proxyd::jobs
