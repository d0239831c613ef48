#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/io/thread_pool.h"
#include "core/os/client_key.h"
#include "frontend/connection_limiter.h"
#include "frontend/fault_log.h"
#include "frontend/paused_readers.h"
#include "frontend/refused_connections.h"
#include "frontend/request_log.h"
#include "frontend/request_memory.h"
#include "frontend/service.h"
#include "frontend/worker_config.h"
#include "handlers/backend/call_context.h"
#include "handlers/cache/cache_context.h"
#include "handlers/jobs/rpc/rpc_call.h"
#include "services/limits/address_table.h"
#include "services/spool/spool_store.h"
#include "services/telemetry/sampler.h"
#include "services/tls/handshake_queue.h"

namespace proxyd::frontend {

// How long a connection whose listener is closing waits for a request that may already be in flight.
inline constexpr Duration kLastRequestGrace = std::chrono::seconds(1);

// The state that a worker's connections and exchanges share. It outlives them all.
struct Context : request::WorkerContext {
  Context(const WorkerServices& services, Callback on_no_connections)
      : WorkerContext(services),
        connections(loop, local_worker.entry(), metrics.gauges, spools.memory(), on_no_connections) {
    handler_state.borrow(call_context);
    handler_state.borrow(job_rpc);
    handler_state.borrow(cache_context);
    spools.free_descriptors = call_context.free_descriptors;
    spools.free_disk = [this](const spool::Spool& spool, int refusal) {
      const bool is_own_share = refusal == spool::kOverClientsShare;
      return paused_readers.free_disk(spool,
                                      is_own_share ? std::optional(spool.charge().client) : std::nullopt);
    };
  }

  const config::Clients& clients() const { return worker_config->config().clients; }

  bool is_draining(const ClientInfo& client_info) const {
    return idle_grace || !client_info.listener->is_open();
  }
  // How long a draining connection may wait for a request, or kForever if it is not draining.
  Duration idle_grace_for(const ClientInfo& client_info) const {
    return std::min(idle_grace.value_or(kForever),
                    client_info.listener->is_open() ? kForever : kLastRequestGrace);
  }

  // True if a reload has added or changed the listener's `client_ca` since this connection's handshake. The
  // client was never verified against that CA, so its requests must be refused.
  bool predates_client_ca(const ClientInfo& client_info) const {
    const std::optional<config::ListenerTls>& tls = client_info.listener->tls;
    return tls && tls->client_ca &&
           tls_servers.at(client_info.listener.get())->client_ca_hash() != client_info.client_ca_hash;
  }

  // Records the fault as the request's outcome, counts it, and writes it to the error log.
  void log_fault(request::Request& request, const http::Fault& fault) {
    request.outcome.fault = fault;
    faults.report(fault, request,
                  request.config_context != nullptr ? request.config() : worker_config->config(), loop.now());
  }

  void refuse(AcceptedClient accepted, const http::Fault& fault) {
    faults.report(fault, accepted.client_info.peer, &worker_config->config(), loop.now());
    // A TLS client gets no response, because that would cost the handshake that refusing is meant to save.
    if (accepted.client_info.listener->tls) return;
    refused.refuse(std::move(accepted.socket), fault);
  }

  // The client key for a connection that has sent nothing yet. Behind a trusted proxy, it is not known.
  ClientKey key_for_peer(const os::IpAddress& peer) const {
    return clients().trusted_proxies.contains(peer) ? kUnknownClient : os::key_of(peer);
  }
  bool free_descriptors(std::optional<ClientKey> client) {
    return refused.close_answered() || limiter.free_descriptors(client);
  }

  telemetry::Redactor redactor;
  FaultLog faults{metrics.counters, redactor};
  RequestLog request_log{*this, redactor};
  PausedReaders paused_readers{loop, spools};
  ConnectionSet connections;
  ConnectionLimiter limiter{loop, local_worker, connections};
  RequestMemory request_memory;
  RefusedConnections refused{loop};
  tls::HandshakeQueue handshakes{loop};
  // The key is ClientInfo::listener.
  std::map<const config::Listener*, std::shared_ptr<const tls::Server>> tls_servers;
  backend::CallContext call_context{loop, pools.backend,
                                    [this](ClientKey client) { return free_descriptors(client); }};
  jobs::RpcClient job_rpc{loop};
  cache::CacheContext cache_context;
  std::shared_ptr<WorkerConfig> worker_config;  // the newest config
  std::optional<Duration> idle_grace;           // set once draining
};

}  // namespace proxyd::frontend
