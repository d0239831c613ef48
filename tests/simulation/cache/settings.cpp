#include "simulation/cache/settings.h"

#include "config/load.h"
#include "handlers/modules.h"

namespace proxyd::sim::caching {

Settings::Settings(World& world, Plan plan) : world_(world), plan_(plan) {
  draw_store();
  redraw();
}

void Settings::draw_store() {
  memory_ = has_changes(plan_) ? world_.rng.pick({"1MiB", "1MiB", "1088k"}) : "4MiB";
  disk_ = has_changes(plan_) ? world_.rng.pick({"1MiB", "1MiB", "2MiB"}) : "64MiB";
  if (!world_.rng.one_in(3)) return;
  disk_ = "off";
  if (!has_changes(plan_)) memory_ = "16MiB";
}

void Settings::redraw() {
  Rng& rng = world_.rng;
  if (rng.one_in(2)) draw_store();
  const bool is_faulty = plan_ == Plan::faulty;
  text_ = concat("workers: 3\nlisteners: 127.0.0.1:8000\ncache: {memory: ", memory_, ", disk: ", disk_);
  text_ += has_changes(plan_) && rng.one_in(6) ? ", max_object: 20k}\n" : "}\n";
  text_ += concat("buffers: {memory: ", rng.pick({"256MiB", "256MiB", "4MiB"}), "}\n");
  text_ +=
      "clients: {header_timeout: 5m, io_timeout: 5m, min_rate: off, per_ip: {connections: off, requests: "
      "off}}\n";
  text_ += concat("backends:\n  app:\n    servers: 127.0.0.1:8001\n    retries: ", rng.between(0, 1));
  text_ += concat("\n    response_timeout: ", is_faulty ? rng.pick({"300ms", "2s", "30s"}) : "60s");
  text_ += concat("\n    slots: ", is_faulty && rng.one_in(4) ? "2" : "off");
  text_ += concat("\nroute_defaults: {compress: ", rng.pick({"true", "false"}), "}\n");
  text_ +=
      concat("routes:\n  - path: ", kLenientPath, "\n    backend: app\n    cache: {ttl: ", kRouteTtl.count(),
             "s, stale_while_revalidate: ", kRouteStaleWhileRevalidate.count(),
             "s, stale_if_error: ", kRouteStaleIfError.count(), "s}\n");
  text_ += "  - path: /\n    backend: app\n    cache: true\n";
  world_.trace("config:\n", text_);
}

config::Config Settings::load() const {
  Result<config::Loaded> loaded = config::load_text(handlers::schema(), text_, "/simulated.yaml");
  if (!loaded) world_.require(false, loaded.error().message);
  return std::move(loaded->config);
}

}  // namespace proxyd::sim::caching
