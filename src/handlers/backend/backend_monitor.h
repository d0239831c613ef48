#pragma once

#include <map>
#include <memory>
#include <string>

#include "handlers/backend/pool.h"
#include "services/dns/resolver.h"

namespace proxyd::backend {

// Runs in one worker on behalf of all. It resolves server names, checks health, and frees the shared memory
// of backends that have left the config. Its state is in each SharedBackend, so another worker can take over.
class BackendMonitor : Pinned {
 public:
  BackendMonitor(io::Loop& loop, TransportContext& transports, io::ThreadPool& disk);
  ~BackendMonitor();

  // Lookups and checks that the new config still has carry on undisturbed.
  void apply(std::shared_ptr<Pools> pools);

 private:
  class MonitoredBackend;

  void begin_round();
  void continue_round();
  void monitor(size_t index);
  void on_housekeeping();

  io::Loop& loop_;
  TransportContext& transports_;
  dns::Resolver resolver_;
  std::shared_ptr<Pools> pools_;
  // Both maps are by backend name. A round goes through the config's backends, a few in each turn of the
  // loop, and moves each from unconfirmed_ to monitored_. Whatever is left in unconfirmed_ is then dropped.
  std::map<std::string, std::unique_ptr<MonitoredBackend>> monitored_;
  std::map<std::string, std::unique_ptr<MonitoredBackend>> unconfirmed_;
  size_t next_backend_ = 0;
  bool missed_a_pool_ = false;
  io::Deferred round_{Callback::to<&BackendMonitor::continue_round>(this)};
  Timer housekeeping_{Callback::to<&BackendMonitor::on_housekeeping>(this)};
};

}  // namespace proxyd::backend
