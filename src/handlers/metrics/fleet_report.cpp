#include "handlers/metrics/fleet_report.h"

#include <nlohmann/json.hpp>

#include "services/fleet/outbox.h"

namespace proxyd::metrics {

using fleet::LinkState;
using fleet::Outbox;

void add_fleet(telemetry::Exposition& page, const ipc::Segment& segment) {
  const fleet::LinkStatus& status = Outbox::status_in(segment);
  page.gauge("fleet_up", "Whether this daemon shares its rates and purges through Redis.")
      .add(status.state == LinkState::up ? 1 : 0);
  page.counter("fleet_outages_total", "Times that this daemon has had to go on by itself.")
      .add(status.outages);
  page.gauge("fleet_purges_pending", "Purges that wait to be sent to Redis.")
      .add(Outbox::purges_waiting_in(segment));
  page.counter("fleet_charges_dropped_total",
               "Counts of a key's requests that had no room to wait for Redis.")
      .add(Outbox::charges_dropped_in(segment));
}

Json describe_fleet(const ipc::Segment& segment, const config::RedisServer& server) {
  const fleet::LinkStatus& status = Outbox::status_in(segment);
  const LinkState state = status.state;
  return Json::object(
      {{"redis", server.to_string()},
       {"state", name_of(state)},
       {"error", state == LinkState::down || status.are_purges_refused() ? Json(status.error()) : Json()},
       {"outages", status.outages.load()},
       {"purges_pending", Outbox::purges_waiting_in(segment)}});
}

}  // namespace proxyd::metrics
