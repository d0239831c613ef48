#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "services/control/json.h"

// One backend's part of `status`. A worker builds it from the SharedBackend, and the master from the config
// alone.
namespace proxyd::control {

enum class ServerState : uint8_t { up, failing, down, ejected, draining, drained, unresolved, unknown };

// The last error of a server.
struct ErrorReport {
  std::string type;
  std::string message;
  Duration age{};

  Json to_json() const;
};

struct ServerReport {
  std::string address;
  std::string source;  // the entry of `servers` that gave this address
  uint32_t weight = 1;
  bool backup = false;
  ServerState state{};
  uint64_t in_use = 0;
  std::optional<ErrorReport> last_error;
  std::optional<uint32_t> slots;     // none when `slots` is off
  std::optional<uint32_t> capacity;  // none unless `slots: auto` has seen the server saturated

  // The report for a server that has had no request or DNS lookup yet.
  static ServerReport unused(const config::Server& server);
};

struct BackendReport {
  std::string name;
  std::optional<uint64_t> slots;  // none when `slots` is off
  uint64_t in_use = 0;
  uint64_t queue_depth = 0;
  Duration oldest_wait{};
  Duration mean_wait{};
  bool newest_first = false;
  double arrivals_per_second = 0;
  Duration service_time{};
  std::vector<ServerReport> servers;
  bool has_auto_slots = false;

  static BackendReport unused(const config::Backend& backend);
  // The arrival rate times the service time (Little's law), rounded up.
  uint64_t slots_needed() const;
  Json to_json() const;
};

// Used when no worker answers. It lists the servers of the config, with no metrics.
Json describe_unknown(const config::Backend& backend);

}  // namespace proxyd::control
