#pragma once

#include "frontend/service.h"
#include "services/limits/address_table.h"
#include "simulation/loop.h"

namespace proxyd::sim {

// The real frontend::Service, with the pools and shared memory that a worker process would give it.
class Worker : Pinned {
 public:
  Worker(World& world, Loop& loop, const ipc::Segment& segment, ipc::WorkerId id)
      : world_(world), loop_(loop), local_worker_(segment, id) {}

  // The first call also starts to listen.
  void apply(config::Config config, uint64_t generation, os::Fd cache_folder = {});
  void drain();
  bool is_draining() const { return is_draining_; }
  bool is_drained() const { return is_drained_; }
  ipc::LocalWorker& local_worker() { return local_worker_; }
  cache::Cache& cache() const { return service_.cache(); }
  const config::Config& config() const { return service_.pools()->config(); }
  // The slots of each server. Empty after a reload, when requests may hold slots under either config.
  std::optional<size_t> slots() const { return slots_; }
  // Whether no socket, pool task or drain is outstanding.
  bool is_idle() const;
  // Requires that every permit, slot and queue entry has been released.
  void audit(std::span<const os::IpAddress> clients);

 private:
  World& world_;
  Loop& loop_;
  ipc::LocalWorker local_worker_;
  limits::AddressTable addresses_{local_worker_};
  io::ThreadPools pools_{loop_};
  telemetry::AccessLog access_log_;
  frontend::Service service_{{loop_, pools_, access_log_, local_worker_, addresses_}};
  std::optional<size_t> slots_;
  bool is_draining_ = false;
  bool is_drained_ = false;
};

}  // namespace proxyd::sim
