#include "request/routing/route_builder.h"

#include <algorithm>

#include "request/route_report.h"
#include "request/routing/route_table.h"

namespace proxyd::routing {
namespace {

bool handles_errors(Phase phase) {
  return (phase >= Phase::reroute_on && phase <= Phase::cors) || phase == Phase::error_page;
}

}  // namespace

const config::Config& RouteBuilder::config() const { return table_.config(); }

const request::Route& RouteBuilder::add_internal_route(config::Route settings) {
  return table_.add_internal_route(std::move(settings), entry_.path);
}

request::RouteReport& RouteBuilder::edit_report() {
  if (!report_) route_.report = report_ = std::make_shared<request::RouteReport>();
  return *report_;
}

void RouteBuilder::build(Modules modules, Phase last) {
  const Match& match = entry_.match;
  if (!match.name.empty()) edit_report().name = match.name;
  if (!match.hosts.empty()) route_.server_name = match.hosts.front().text;
  const std::vector<config::Origins::Line>& origins = config().origins.routes;
  if (match.index && *match.index < origins.size()) route_.origin = &origins[*match.index];
  for (const Module* module : modules) {
    if (module->install != nullptr) module->install(*this);
  }
  std::ranges::stable_sort(steps_, {}, &Step::phase);
  for (const Step& step : steps_) {
    if (step.phase <= last) route_.handlers.push_back(step.make_handler());
    if (step.phase == Phase::first_action) last = std::min(last, step.phase);
    if (handles_errors(step.phase)) route_.error_handlers.push_back(step.make_handler());
  }
}

}  // namespace proxyd::routing
