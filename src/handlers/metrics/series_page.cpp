#include "handlers/metrics/series_page.h"

namespace proxyd::metrics {
namespace {

using telemetry::SeriesList;
using telemetry::SeriesTotals;

struct Family {
  std::string_view name;
  std::string_view help;
};

struct Families {
  std::string_view label;
  Family statuses;
  Family errors;
  Family times;
};

constexpr Families kRouteFamilies{
    "route",
    {"route_requests_total", "Requests of a named route that have ended, by class of status."},
    {"route_errors_total", "Requests of a named route that proxyd refused or cut off."},
    {"route_duration_seconds", "From the first byte of a named route's request to its response's last."}};

constexpr Families kBackendFamilies{
    "backend",
    {"backend_responses_total",
     "Requests for a backend, by the class of the server's status or of the failure."},
    {"backend_errors_total", "Requests for a backend that got no response, or only part of one."},
    {"backend_response_seconds", "From asking a backend to its response's head, or to the failure."}};

void add_list(telemetry::Exposition& page, const SeriesList& list, const Families& families) {
  constexpr std::array<std::string_view, 5> kClasses{"1xx", "2xx", "3xx", "4xx", "5xx"};
  std::vector<std::pair<telemetry::Exposition::Label, SeriesTotals>> rows;
  rows.reserve(list.entries().size());
  for (const SeriesList::Entry& entry : list.entries()) {
    if (entry.series.is_counted()) rows.push_back({{families.label, entry.name}, list.read(entry.series)});
  }
  if (rows.empty()) return;

  page.counter(families.statuses.name, families.statuses.help);
  for (const auto& [label, totals] : rows) {
    // All but 1xx are listed even at zero, because Prometheus's rate() misses a new series' first increment.
    for (size_t index = totals.by_class.front() > 0 ? 0 : 1; index < kClasses.size(); ++index)
      page.add(totals.by_class[index], {label, {"code", kClasses[index]}});
  }
  page.counter(families.errors.name, families.errors.help);
  for (const auto& [label, totals] : rows) page.add(totals.errors, {label});
  page.histogram(families.times.name, families.times.help, SeriesTotals::kBounds);
  for (const auto& [label, totals] : rows) page.add_buckets(totals.buckets, totals.sum_us, {label});
}

}  // namespace

void add_series(telemetry::Exposition& page, const telemetry::ConfigSeries& series) {
  add_list(page, *series.routes, kRouteFamilies);
  add_list(page, *series.backends, kBackendFamilies);
  page.gauge("series_omitted", "Named routes and backends whose requests are not counted, for lack of room.")
      .add(series.routes->omitted(), {{"kind", "route"}})
      .add(series.backends->omitted(), {{"kind", "backend"}});
}

}  // namespace proxyd::metrics
