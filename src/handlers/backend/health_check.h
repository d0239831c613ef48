#pragma once

#include "handlers/backend/health_probe.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// Probes one server at intervals, one probe at a time, and tells the board each verdict. A server with an
// address in each family fails only if a request would: when the first that takes a connection does.
class HealthCheck : Pinned {
 public:
  HealthCheck(io::Loop& loop, Pool& pool) : loop_(loop), pool_(pool) {}

  // Starts it, or gives it new settings without disturbing its rhythm.
  void configure(const balance::ServerInfo& server, const config::Health& settings, ByteSize max_header);

 private:
  void check();
  void probe();
  void on_verdict(HealthProbe::Verdict verdict, const std::string& cause);
  std::string host() const;

  io::Loop& loop_;
  Pool& pool_;
  balance::ServerInfo server_;
  config::Health settings_;
  ByteSize max_header_;
  Instant probed_at_;
  bool uses_twin_ = false;
  std::string first_cause_;  // of this check, while its second address is tried
  std::unique_ptr<HealthProbe> probe_;
  Timer next_probe_{Callback::to<&HealthCheck::check>(this)};
};

}  // namespace proxyd::backend
