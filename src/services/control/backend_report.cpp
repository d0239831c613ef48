#include "services/control/backend_report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace proxyd::control {
namespace {

double to_thousandths(double number) { return std::round(number * 1000) / 1000; }

double in_milliseconds(Duration time) {
  return to_thousandths(std::chrono::duration<double, std::milli>(time).count());
}

std::string_view state_name(ServerState state) {
  switch (state) {
    case ServerState::up: return "up";
    case ServerState::failing: return "failing";
    case ServerState::down: return "down";
    case ServerState::ejected: return "ejected";
    case ServerState::draining: return "draining";
    case ServerState::drained: return "drained";
    case ServerState::unresolved: return "unresolved";
    case ServerState::unknown: break;
  }
  return "unknown";
}

Json or_null(std::optional<uint64_t> count) { return count ? Json(*count) : Json(); }

Json describe(const std::vector<ServerReport>& servers) {
  Json list = Json::array();
  for (const ServerReport& server : servers) {
    list.push_back(
        Json::object({{"address", server.address},
                      {"source", server.source},
                      {"weight", server.weight},
                      {"backup", server.backup},
                      {"state", state_name(server.state)},
                      {"in_use", server.state == ServerState::unknown ? Json() : Json(server.in_use)},
                      {"slots", or_null(server.slots)},
                      {"capacity", or_null(server.capacity)},
                      {"last_error", server.last_error ? server.last_error->to_json() : Json()}}));
  }
  return list;
}

}  // namespace

Json ErrorReport::to_json() const {
  const auto age_ms = static_cast<uint64_t>(age / std::chrono::milliseconds(1));
  return Json::object({{"type", type}, {"message", message}, {"age_ms", age_ms}});
}

ServerReport ServerReport::unused(const config::Server& server) {
  const std::string address = server.address.to_string();
  return {address, address, server.weight, server.backup,
          server.address.is_name() ? ServerState::unresolved : ServerState::up};
}

BackendReport BackendReport::unused(const config::Backend& backend) {
  BackendReport report{.name = backend.name, .has_auto_slots = backend.slots.is_auto};
  const uint32_t first_slots =
      std::clamp(config::Slots::kFirstAutomatic, backend.slots.min, backend.slots.max);
  uint64_t primaries = 0;
  uint64_t backups = 0;
  for (const config::Server& server : backend.servers) {
    report.servers.push_back(ServerReport::unused(server));
    if (backend.slots.is_on()) report.servers.back().slots = first_slots;
    if (!server.address.is_name() && server.weight > 0) ++(server.backup ? backups : primaries);
  }
  if (backend.slots.is_on()) report.slots = first_slots * (primaries > 0 ? primaries : backups);
  return report;
}

uint64_t BackendReport::slots_needed() const {
  // A product such as 50 × 0.14 comes out slightly above the whole number.
  constexpr double kRoundingError = 1e-9;
  const double busy = arrivals_per_second * std::chrono::duration<double>(service_time).count();
  return static_cast<uint64_t>(std::ceil(busy * (1 - kRoundingError)));
}

Json BackendReport::to_json() const {
  Json report =
      Json::object({{"name", name},
                    {"slots", or_null(slots)},
                    {"auto_slots", has_auto_slots},
                    {"in_use", in_use},
                    {"queue", Json::object({{"depth", queue_depth},
                                            {"oldest_wait_ms", in_milliseconds(oldest_wait)},
                                            {"mean_wait_ms", in_milliseconds(mean_wait)},
                                            {"order", newest_first ? "newest_first" : "oldest_first"}})},
                    {"arrival_rate", to_thousandths(arrivals_per_second)},
                    {"service_time_ms", in_milliseconds(service_time)},
                    {"slots_needed", slots_needed()}});
  report["servers"] = describe(servers);
  return report;
}

Json describe_unknown(const config::Backend& backend) {
  std::vector<ServerReport> servers = BackendReport::unused(backend).servers;
  for (ServerReport& server : servers) {
    server.state = ServerState::unknown;
    server.slots.reset();
  }
  return Json::object({{"name", backend.name}, {"servers", describe(servers)}});
}

}  // namespace proxyd::control
