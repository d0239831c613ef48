#include "request/routing/route_builder.h"

#include <algorithm>

#include "request/routing/route_table.h"

namespace proxyd::routing {
namespace {

bool handles_errors(Phase phase) {
  return (phase >= Phase::compression && phase <= Phase::response_headers) || phase == Phase::error_page;
}

}  // namespace

const config::Config& RouteBuilder::config() const { return table_.config(); }

const request::Route& RouteBuilder::add_internal_route(config::Route settings) {
  return table_.add_internal_route(std::move(settings));
}

void RouteBuilder::build(Modules modules, Phase last) {
  for (const Module* module : modules) module->install(*this);
  std::ranges::stable_sort(steps_, {}, &Step::phase);
  for (const Step& step : steps_) {
    if (step.phase <= last) entry_.route.handlers.push_back(step.make_handler());
    if (step.phase == Phase::first_action) last = std::min(last, step.phase);
    if (handles_errors(step.phase)) entry_.route.error_handlers.push_back(step.make_handler());
  }
}

}  // namespace proxyd::routing
