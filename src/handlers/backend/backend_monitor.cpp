#include "handlers/backend/backend_monitor.h"

#include <algorithm>

#include "handlers/backend/dns_watcher.h"
#include "handlers/backend/health_check.h"

namespace proxyd::backend {
namespace {

constexpr size_t kBackendsPerTurn = 32;
constexpr Duration kHousekeepingInterval = std::chrono::seconds(10);

bool needs_monitoring(const config::Backend& backend) {
  return backend.health || std::any_of(backend.servers.begin(), backend.servers.end(),
                                       [](const config::Server& server) { return server.address.is_name(); });
}

// Moves the entry for `key` from one map to the other, or creates it in `to` if there is none.
template <class Map, class... Arguments>
auto& carry_over(Map& from, Map& to, const typename Map::key_type& key, Arguments&&... arguments) {
  to.insert(from.extract(key));
  return to.try_emplace(key, std::forward<Arguments>(arguments)...).first->second;
}

}  // namespace

// The DNS watchers and health checks of one backend.
class BackendMonitor::MonitoredBackend : Pinned {
 public:
  MonitoredBackend(io::Loop& loop, TransportContext& transports, dns::Resolver& resolver,
                   std::shared_ptr<Pool> pool)
      : loop_(loop), transports_(transports), resolver_(resolver), pool_(std::move(pool)) {}

  void configure(const config::Backend& settings) {
    check_settings_ = settings_for_checks(settings);
    auto before = std::exchange(names_, {});
    for (const config::Server& server : settings.servers) {
      if (!server.address.is_name()) continue;
      // The SharedBackend forgets a name that a config leaves out, and a round may have skipped that config,
      // so the addresses are published again.
      carry_over(before, names_, server.address.to_string(), loop_, resolver_, *pool_, server.address,
                 Callback::to<&MonitoredBackend::match_checks_soon>(this))
          .republish();
    }
    match_checks();
  }

  void look_up_again() {
    for (auto& [source, name] : names_) name.look_up();
  }

 private:
  void match_checks_soon() { loop_.defer(match_checks_); }

  void match_checks() {
    match_checks_.cancel();
    auto before = std::exchange(checks_, {});
    if (!check_settings_.health) return;
    for (const balance::ServerInfo& server : pool_->shared().servers(loop_.now())) {
      carry_over(before, checks_, {server.id.index, server.id.serial}, loop_, transports_, *pool_)
          .configure(server, check_settings_);
    }
  }

  io::Loop& loop_;
  TransportContext& transports_;
  dns::Resolver& resolver_;
  std::shared_ptr<Pool> pool_;
  config::Backend check_settings_;
  std::map<std::string, DnsWatcher> names_;
  std::map<std::pair<uint32_t, uint32_t>, HealthCheck> checks_;  // by ServerId
  io::Deferred match_checks_{Callback::to<&MonitoredBackend::match_checks>(this)};
};

BackendMonitor::BackendMonitor(io::Loop& loop, TransportContext& transports, io::ThreadPool& disk)
    : loop_(loop), transports_(transports), resolver_(loop, disk) {}

BackendMonitor::~BackendMonitor() = default;

void BackendMonitor::apply(std::shared_ptr<Pools> pools) {
  pools_ = std::move(pools);
  begin_round();
  if (!resolver_.configure(pools_->config().dns.servers)) return;
  for (auto& [name, monitored] : unconfirmed_) monitored->look_up_again();
}

void BackendMonitor::begin_round() {
  unconfirmed_.merge(monitored_);
  next_backend_ = 0;
  missed_a_pool_ = false;
  housekeeping_.cancel();
  loop_.defer(round_);
}

void BackendMonitor::continue_round() {
  const config::Config& config = pools_->config();
  for (size_t taken = 0; next_backend_ < config.backends.size(); ++next_backend_) {
    if (!needs_monitoring(config.backends[next_backend_])) continue;
    if (++taken > kBackendsPerTurn) return loop_.defer(round_);
    monitor(next_backend_);
  }
  unconfirmed_.clear();
  balance::SharedBackend::sweep(pools_->registry().local_worker(), config);
  loop_.arm(housekeeping_, kHousekeepingInterval);
}

void BackendMonitor::monitor(size_t index) {
  const std::shared_ptr<Pool>& pool = pools_->at(index);
  if (!pool) {
    missed_a_pool_ = true;
    return;
  }
  std::unique_ptr<MonitoredBackend>& monitored = carry_over(unconfirmed_, monitored_, pool->name());
  if (!monitored) monitored = std::make_unique<MonitoredBackend>(loop_, transports_, resolver_, pool);
  monitored->configure(pools_->config().backends[index]);
}

// The sweep is repeated, since a removed backend's shared memory stays while a request or a retired worker
// has it open.
void BackendMonitor::on_housekeeping() {
  if (missed_a_pool_) return begin_round();
  continue_round();
}

}  // namespace proxyd::backend
