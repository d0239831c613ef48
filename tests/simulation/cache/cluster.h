#pragma once

#include <list>

#include "simulation/cache/settings.h"
#include "simulation/cache/shared_clock_loop.h"
#include "simulation/cache/visitor.h"
#include "simulation/worker.h"
#include "unit/support/fake_master.h"
#include "unit/support/scratch_folder.h"

namespace proxyd::sim::caching {

// Workers that share one segment and one folder, and what their master does to them.
class Cluster : Pinned {
 public:
  struct Node {
    Node(World& world, const ipc::Segment& segment, ipc::WorkerId id)
        : loop(world), worker(world, loop, segment, id) {}

    SharedClockLoop loop;
    Worker worker;
    std::optional<Instant> reloads_at;
    std::shared_ptr<Fate> fate = std::make_shared<Fate>();
  };

  Cluster(World& world, Plan plan, std::function<TcpEnd()> start_server);

  // Gives a turn to each worker that needs one, and moves the clock by no more than `timeout`.
  void turn(Duration timeout);
  // One that is not draining.
  Node& pick();
  // Each worker gets the new config at a time of its own.
  void reload();
  // Both start another worker in its place.
  void drain(Node& node);
  void kill(Node& node);

  bool is_idle() const;
  // Requires that the store is consistent, and within its bounds.
  void audit_store();
  // Also requires that nothing is held, and that the folder matches the index.
  void audit_at_rest(const os::IpAddress& client);

 private:
  void start_worker();
  void apply(Node& node);
  void remove(Node& node);
  void audit(bool is_at_rest);

  World& world_;
  std::function<TcpEnd()> start_server_;
  Settings settings_;
  uint64_t generation_ = 1;
  // Workers of different users cannot signal each other, and then poll.
  bool can_signal_ = !world_.rng.one_in(4);
  test::ScratchFolder folder_;
  test::FakeMaster master_;
  ipc::LocalWorker auditor_{master_.segment, master_.add_worker(0)};
  std::list<Node> nodes_;
};

}  // namespace proxyd::sim::caching
