#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/io/loop.h"
#include "handlers/backend/retry_budget.h"
#include "handlers/backend/slot_reclaimer.h"
#include "handlers/backend/transport.h"
#include "services/balance/shared_backend.h"
#include "services/telemetry/log.h"
#include "services/tls/client.h"

namespace proxyd::backend {

// One worker's view of one server of a backend, at the address by which that worker reaches it.
struct Server : std::enable_shared_from_this<Server> {
  Server(io::Loop& loop, const balance::ServerInfo& info, std::shared_ptr<tls::Client> tls_client);

  balance::ServerId id;
  os::SocketAddress address;
  std::string name;       // the address as text
  std::string authority;  // the Host for a request that has none
  // Null for an https:// server while this worker's config has no TLS settings for the backend.
  std::unique_ptr<Transport> transport;
  Instant last_answer;
  Instant confirm_at = Instant::max();  // only for an alternate address, which DNS may drop
};

// One worker's view of a backend: its handle on the SharedBackend, its servers and its retry budget. A pool
// outlasts reloads.
class Pool : Pinned {
 public:
  static Result<std::shared_ptr<Pool>> open(io::Loop& loop, ipc::LocalWorker& local_worker,
                                            const std::string& name);
  Pool(io::Loop& loop, std::string name) : loop_(loop), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  balance::SharedBackend& shared() { return *shared_; }
  RetryBudget& retry_budget() { return retry_budget_; }
  SlotReclaimer& reclaimer() { return *reclaimer_; }

  // Calls SharedBackend::configure(). If the protocol or the TLS context changes, no earlier connection or
  // session is reused.
  void configure(uint64_t generation, const config::Backend& settings, tls::ClientContext tls_context);
  // Calls SharedBackend::request(), and keeps polling for as long as any request waits.
  void request(balance::SlotHandle& slot, const balance::SlotRequest& slot_request);
  // The caller must hold a slot at that server.
  const std::shared_ptr<Server>& server(balance::ServerId id);
  bool has(const Server& server) const {
    return server.id.index < servers_.size() && servers_[server.id.index].get() == &server;
  }
  // Returns the same server at its other address, which later requests will try first. Returns null if the
  // server has only one address.
  std::shared_ptr<Server> switch_address(const Server& from);
  // Drops the server's idle connections, and makes the next request read its details afresh.
  void forget(balance::ServerId id);
  // Returns null for a plain server, and while this worker's config has no https:// server in this backend.
  std::shared_ptr<tls::Client> make_tls_client(const balance::ServerInfo& server) const;

 private:
  void poll_soon() { loop_.defer(poll_soon_); }
  void poll();
  std::shared_ptr<Server>& server_entry(balance::ServerId id);

  io::Loop& loop_;
  std::string name_;
  ipc::LocalWorker* local_worker_ = nullptr;
  io::Deferred poll_soon_{Callback::to<&Pool::poll>(this)};
  Timer poll_later_{Callback::to<&Pool::poll>(this)};
  ipc::WakeListener wake_listener_{Callback::to<&Pool::poll_soon>(this)};
  std::unique_ptr<balance::SharedBackend> shared_;
  std::unique_ptr<SlotReclaimer> reclaimer_;
  std::vector<std::shared_ptr<Server>> servers_;  // by index
  RetryBudget retry_budget_;
  uint64_t generation_ = 0;
  Duration poll_interval_ = balance::SharedBackend::poll_interval({});
  config::Protocol protocol_{};
  tls::ClientContext tls_context_;
  std::optional<std::string> tls_name_;
};

// All of a worker's pools, whichever config they were opened for.
class PoolRegistry : Pinned {
 public:
  PoolRegistry(io::Loop& loop, ipc::LocalWorker& local_worker) : loop_(loop), local_worker_(local_worker) {}

  io::Loop& loop() const { return loop_; }
  ipc::LocalWorker& local_worker() const { return local_worker_; }
  // Returns null unless something in this worker has the pool open.
  std::shared_ptr<Pool> find(const std::string& name) const;
  Result<std::shared_ptr<Pool>> open(const std::string& name);
  void forget_closed();

 private:
  io::Loop& loop_;
  ipc::LocalWorker& local_worker_;
  std::map<std::string, std::weak_ptr<Pool>> pools_;
};

// The pools of one config. Each is opened when first needed, so that ten thousand backends cost a reload
// nothing.
class Pools : Pinned {
 public:
  // `config` and `tls_contexts` must outlive this object. Pools that the worker has open take their new
  // settings at once.
  Pools(PoolRegistry& registry, const config::Config& config,
        std::span<const tls::ClientContext> tls_contexts, uint64_t generation);

  const config::Config& config() const { return config_; }
  PoolRegistry& registry() const { return registry_; }
  // `index` is into Config::backends. Logs an error and returns null if shared memory cannot be had.
  const std::shared_ptr<Pool>& at(size_t index);

 private:
  PoolRegistry& registry_;
  const config::Config& config_;
  std::span<const tls::ClientContext> tls_contexts_;
  uint64_t generation_;
  std::vector<std::shared_ptr<Pool>> pools_;
  telemetry::Throttle failures_;
};

}  // namespace proxyd::backend
