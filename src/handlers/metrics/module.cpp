#include "handlers/metrics/module.h"

#include <unordered_map>

#include "config/route_types.h"
#include "handlers/metrics/metrics_page.h"
#include "request/responders.h"
#include "request/route_report.h"
#include "request/routing/route_builder.h"

namespace proxyd::metrics {
namespace {

using request::HandlerChain;
using request::Request;
using telemetry::SeriesList;

constexpr std::string_view kPageType = "text/plain; version=0.0.4; charset=utf-8";

struct Settings {
  bool is_on = false;
};

// In Config::extensions, if a route serves the metrics.
struct SharedByRoutes {
  std::unordered_map<std::string, size_t> series_indexes;  // by route name, for those that have a series
  // The first `metrics` route to be compiled fills this in, so only a worker decodes the certificates, once.
  std::shared_ptr<std::optional<CertificateExpiry>> certificates;
};

class MetricsHandler final : public request::Handler {
 public:
  explicit MetricsHandler(const CertificateExpiry& certificates) : certificates_(certificates) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    const std::string page = render_metrics(
        request.worker, *request.config_context->handler_state.find<backend::Pools>(), certificates_);
    return respond(request, stream, 200, page, kPageType);
  }

  // `proxyctl explain` has no backends to describe, and shows no body.
  http::ResponderPtr explain(Request& request, http::Stream& stream, HandlerChain /*next*/,
                             request::Explanation& /*explanation*/) const override {
    return respond(request, stream, 200, "", kPageType);
  }

 private:
  const CertificateExpiry& certificates_;
};

std::vector<config::Key> action_keys() {
  return {config::route_key("metrics", &Settings::is_on, config::boolean(), "false",
                            "Action: serve proxyd's metrics in the Prometheus text format.")};
}

// Nothing is counted by name unless some route can show the counts.
void list_series(config::Binder& binder, const config::Node& /*root*/) {
  config::Config& config = binder.config();
  const auto serves_metrics = [](const config::Route& route) { return route.get<Settings>().is_on; };
  if (std::ranges::none_of(config.routes, serves_metrics)) return;

  auto& shared = config.extensions.edit<SharedByRoutes>();
  shared.certificates = std::make_shared<std::optional<CertificateExpiry>>();
  std::vector<std::string> routes;
  for (const config::Route& route : config.routes) {
    const std::string& name = route.get<routing::Match>().name;
    if (!name.empty() && shared.series_indexes.emplace(name, routes.size()).second) routes.push_back(name);
  }
  std::erase_if(shared.series_indexes,
                [](const auto& each) { return each.second >= telemetry::kMostSeries; });
  std::vector<std::string> backends;
  backends.reserve(config.backends.size());
  for (const config::Backend& backend : config.backends) backends.push_back(backend.name);
  config.extensions.edit<telemetry::ConfigSeries>() = {
      std::make_shared<SeriesList>(SeriesList::Kind::routes, std::move(routes)),
      std::make_shared<SeriesList>(SeriesList::Kind::backends, std::move(backends))};
}

void install(routing::RouteBuilder& route) {
  const Extensions& extensions = route.config().extensions;
  const auto& shared = extensions.get<SharedByRoutes>();
  if (const auto found = shared.series_indexes.find(route.entry().match.name);
      found != shared.series_indexes.end()) {
    const std::shared_ptr<SeriesList>& list = extensions.get<telemetry::ConfigSeries>().routes;
    route.edit_report().series = {list, &list->entries()[found->second].series};
  }
  if (!route.settings<Settings>().is_on) return;
  std::optional<CertificateExpiry>& certificates = *shared.certificates;
  if (!certificates) certificates = CertificateExpiry::of(route.config());
  route.add<MetricsHandler>(routing::Phase::action, std::cref(*certificates));
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys, .finish_config = list_series, .install = install};

}  // namespace proxyd::metrics
