#pragma once

#include "handlers/backend/health_probe.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// Probes one server at intervals, one probe at a time, and reports each verdict to the SharedBackend. A
// server with an address in each family is judged as a request would find it: by the first address that takes
// a connection.
class HealthCheck : Pinned {
 public:
  HealthCheck(io::Loop& loop, Pool& pool) : loop_(loop), pool_(pool) {}

  // Starts the checks, or changes their settings without disturbing their schedule.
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
  bool uses_alternate_ = false;
  std::string first_cause_;  // why the first address failed, while the second is tried
  std::unique_ptr<HealthProbe> probe_;
  Timer next_probe_{Callback::to<&HealthCheck::check>(this)};
};

}  // namespace proxyd::backend
