#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "handlers/backend/pool.h"
#include "services/control/backend_report.h"

namespace proxyd::metrics {

inline constexpr std::array<std::string_view, 5> kServerStates{"up", "failing", "down", "ejected", "drained"};

// The statistics of the backends that have been used. The numbers of backends and servers are capped, so that
// taking a snapshot does not block the loop.
struct BackendSnapshot {
  struct Entry {
    const config::Backend* settings = nullptr;  // points into Pools::config()
    balance::BackendStats stats;
    std::vector<balance::ServerInfo> servers;
  };

  static BackendSnapshot take(backend::Pools& pools);

  std::vector<Entry> backends;
  size_t omitted = 0;
};

// Returns one of kServerStates.
std::string_view state_name(const balance::ServerInfo& server);
std::optional<control::ErrorReport> last_error_of(const balance::ServerInfo& server);

}  // namespace proxyd::metrics
