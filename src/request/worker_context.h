#pragma once

#include "config/config.h"
#include "core/base/extensions.h"
#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "services/cache/cache.h"
#include "services/certificates/served_certificates.h"
#include "services/limits/address_table.h"
#include "services/spool/spool_store.h"
#include "services/telemetry/access_log.h"
#include "services/telemetry/sampler.h"

namespace proxyd::request {

// The parts of a worker process that are needed to serve clients. They outlive every connection and request.
// `local_worker` and `addresses` outlive the thread pools too.
struct WorkerServices {
  io::Loop& loop;
  io::ThreadPools& pools;
  telemetry::AccessLog& access_log;
  ipc::LocalWorker& local_worker;
  limits::AddressTable& addresses;
};

// What all the requests of one worker share. It outlives them, and lasts through reloads.
struct WorkerContext : Pinned, WorkerServices {
  explicit WorkerContext(const WorkerServices& services) : WorkerServices(services) {}

  telemetry::WorkerMetrics& metrics = telemetry::WorkerMetrics::claim(local_worker);
  telemetry::Sampler sampler{loop, pools, access_log, local_worker.segment(), metrics};
  spool::SpoolStore spools{loop, pools.disk, local_worker, addresses};
  certificates::ServedCertificates certificates{loop};
  cache::Cache cache{loop, pools.disk, local_worker};
  bool quitting = false;
  Extensions handler_state;  // such as backend::CallContext
};

class Request;
struct Route;

// Chooses the route for a request's target.
class RouteFinder {
 public:
  // Also sets the request's groups. A request that no route takes gets one that refuses it.
  virtual const Route& find(Request& request) const = 0;

 protected:
  ~RouteFinder() = default;
};

// What all the requests that began under one config share, in one worker.
struct ConfigContext {
  const config::Config& config;
  const RouteFinder* routes = nullptr;
  Extensions handler_state;         // such as backend::Pools
  std::weak_ptr<const void> owner;  // for work that outlasts its request, and needs the config
};

}  // namespace proxyd::request
