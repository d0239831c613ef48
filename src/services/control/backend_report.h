#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "services/control/json.h"

// One backend's part of `status`. A worker makes it from the board, and the master from the config alone.
namespace proxyd::control {

enum class ServerState : uint8_t { up, failing, down, ejected, draining, drained, unresolved, unknown };

struct ErrorReport {
  std::string type;
  std::string message;
  Duration age{};

  Json to_json() const;
};

struct ServerReport {
  std::string address;
  std::string source;  // the entry of `servers` that it comes from
  uint32_t weight = 1;
  bool backup = false;
  ServerState state{};
  uint64_t in_use = 0;
  std::optional<ErrorReport> last_error;

  // Before any request or lookup.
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

  static BackendReport unused(const config::Backend& backend);
  // By Little's law.
  uint64_t slots_needed() const;
  Json to_json() const;
};

// For when no worker answers: the servers of the config, and no figures.
Json describe_unknown(const config::Backend& backend);

}  // namespace proxyd::control
