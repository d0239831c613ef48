#pragma once

#include "frontend/service.h"
#include "simulation/loop.h"
#include "simulation/settings.h"
#include "unit/support/crew.h"

namespace proxyd::sim {

// The real service, with what a worker process would lend it.
class Worker : Pinned {
 public:
  Worker(World& world, Loop& loop);

  void reload();
  void drain();
  // Of each server, while that is a simple bound: until the first reload.
  std::optional<size_t> slots() const { return slots_; }
  // Has nothing left to do for anyone.
  bool is_at_rest() const;
  // Requires that every permit, slot and place has come back.
  void audit(std::span<const os::IpAddress> clients);

 private:
  World& world_;
  Loop& loop_;
  test::Crew crew_;
  ipc::Member member_{crew_.segment, crew_.seat(0)};
  limits::AddressTable addresses_{member_};
  io::ThreadPools pools_{loop_};
  telemetry::AccessLog access_log_{loop_};
  frontend::Service service_{{loop_, pools_, access_log_, member_, addresses_}};
  uint64_t generation_ = 0;
  std::optional<size_t> slots_;
  bool is_drained_ = false;
};

}  // namespace proxyd::sim
