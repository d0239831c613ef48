#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "handlers/backend/pool.h"
#include "services/control/backend_report.h"

namespace proxyd::metrics {

inline constexpr std::array<std::string_view, 5> kServerStates{"up", "failing", "down", "ejected", "drained"};

// The figures of the backends that have been used. It takes in only so many, so as not to hold up the loop.
struct BackendSnapshot {
  struct Entry {
    const config::Backend* settings = nullptr;  // in the config of the pools
    balance::BackendStats stats;
    std::vector<balance::ServerInfo> servers;
  };

  static BackendSnapshot take(backend::Pools& pools);

  std::vector<Entry> backends;
  size_t omitted = 0;
};

// One of kServerStates.
std::string_view state_name(const balance::ServerInfo& server);
std::optional<control::ErrorReport> last_error_of(const balance::ServerInfo& server);

}  // namespace proxyd::metrics
