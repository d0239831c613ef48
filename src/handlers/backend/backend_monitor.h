#pragma once

#include <map>
#include <memory>
#include <string>

#include "handlers/backend/pool.h"
#include "services/dns/resolver.h"

namespace proxyd::backend {

// What one worker does for all: it resolves names, checks health, and frees the boards of backends that have
// gone. All that a successor needs is on the boards.
class BackendMonitor : Pinned {
 public:
  BackendMonitor(io::Loop& loop, io::ThreadPool& disk);
  ~BackendMonitor();

  // Lookups and checks that the new config still wants carry on as they were.
  void apply(std::shared_ptr<Pools> pools);

 private:
  class MonitoredBackend;

  void begin_round();
  void continue_round();
  void monitor(size_t index);
  void on_housekeeping();

  io::Loop& loop_;
  dns::Resolver resolver_;
  std::shared_ptr<Pools> pools_;
  // By backend. A round goes through the config's backends, a few in each turn, and moves those that it finds
  // from the second of these to the first.
  std::map<std::string, std::unique_ptr<MonitoredBackend>> monitored_;
  std::map<std::string, std::unique_ptr<MonitoredBackend>> unconfirmed_;
  size_t next_backend_ = 0;
  bool missed_a_pool_ = false;
  io::Deferred round_{Callback::to<&BackendMonitor::continue_round>(this)};
  Timer housekeeping_{Callback::to<&BackendMonitor::on_housekeeping>(this)};
};

}  // namespace proxyd::backend
