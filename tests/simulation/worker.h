#pragma once

#include "frontend/service.h"
#include "simulation/loop.h"
#include "simulation/random_config.h"
#include "unit/support/fake_master.h"

namespace proxyd::sim {

// The real frontend::Service, with the pools and shared memory that a worker process would give it.
class Worker : Pinned {
 public:
  Worker(World& world, Loop& loop);

  void reload();
  void drain();
  // The slots of each server. Empty after a reload, when requests may hold slots under either config.
  std::optional<size_t> slots() const { return slots_; }
  // Whether no socket, pool task or drain is outstanding.
  bool is_idle() const;
  // Requires that every permit, slot and queue entry has been released.
  void audit(std::span<const os::IpAddress> clients);

 private:
  World& world_;
  Loop& loop_;
  test::FakeMaster master_;
  ipc::LocalWorker local_worker_{master_.segment, master_.add_worker(0)};
  limits::AddressTable addresses_{local_worker_};
  io::ThreadPools pools_{loop_};
  telemetry::AccessLog access_log_;
  frontend::Service service_{{loop_, pools_, access_log_, local_worker_, addresses_}};
  uint64_t generation_ = 0;
  std::optional<size_t> slots_;
  bool is_drained_ = false;
};

}  // namespace proxyd::sim
