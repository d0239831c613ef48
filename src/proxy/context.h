#pragma once

#include <memory>
#include <optional>

#include "io/thread_pool.h"
#include "net/spool_store.h"
#include "proxy/connection.h"
#include "proxy/fault_log.h"
#include "proxy/generation.h"
#include "telemetry/access_log.h"

namespace proxyd::proxy {

// What a worker's connections and exchanges share. It outlives them all.
struct Context : Pinned {
  Context(io::Loop& worker_loop, io::ThreadPools& worker_pools, telemetry::AccessLog& log,
          Callback on_no_connections)
      : loop(worker_loop),
        pools(worker_pools),
        access_log(log),
        connections(spools.memory(), on_no_connections) {}

  const config::Clients& clients() const { return generation->config().clients; }

  io::Loop& loop;
  io::ThreadPools& pools;
  telemetry::AccessLog& access_log;
  FaultLog faults;
  net::SpoolStore spools{loop, pools.disk};
  ConnectionSet connections;
  std::shared_ptr<Generation> generation;  // the newest
  std::optional<Duration> idle_grace;      // set once draining
};

}  // namespace proxyd::proxy
