#pragma once

#include "handlers/backend/health_probe.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// Probes one server at intervals, one probe at a time, and reports each verdict to the SharedBackend. A
// server with an address in each family is judged as a request would find it: by the first address that takes
// a connection.
class HealthCheck : Pinned {
 public:
  HealthCheck(io::Loop& loop, TransportContext& context, Pool& pool)
      : loop_(loop), context_(context), pool_(pool) {}

  // Starts the checks, or changes their settings without disturbing their schedule. `settings` come from
  // settings_for_checks().
  void configure(const balance::ServerInfo& server, const config::Backend& settings);

 private:
  void check();
  void probe();
  void on_verdict(HealthProbe::Verdict verdict, const std::string& cause);
  const config::Health& health() const { return *settings_.health; }

  io::Loop& loop_;
  TransportContext& context_;
  Pool& pool_;
  balance::ServerInfo server_;
  config::Backend settings_;
  Instant probed_at_;
  Instant passed_at_;
  bool uses_alternate_ = false;
  std::string first_cause_;  // why the first address failed, while the second is tried
  std::unique_ptr<HealthProbe> probe_;
  Timer next_probe_{Callback::to<&HealthCheck::check>(this)};
};

}  // namespace proxyd::backend
