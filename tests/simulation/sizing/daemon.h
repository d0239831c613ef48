#pragma once

#include <list>

#include "services/balance/shared_backend.h"
#include "simulation/sizing/application.h"
#include "unit/support/fake_master.h"

namespace proxyd::sim::sizing {

// Uses the real SharedBackend as a worker's calls do, and passes the requests that get a slot to an
// application.
class Daemon : Pinned {
 public:
  Daemon(World& world, Application& application, const config::Backend& settings);

  // `done` is told whether the application answered.
  void ask(const Work& work, std::function<void(bool is_answered)> done);
  balance::ServerInfo server() { return shared_->servers(world_.now()).front(); }
  size_t refusals() const { return refusals_; }

 private:
  struct Call {
    void on_decided() { daemon->proceed(*this); }

    Daemon* daemon = nullptr;
    Work work;
    std::function<void(bool)> done;
    std::list<std::shared_ptr<Call>>::iterator place;
    balance::SlotHandle handle{Callback::to<&Call::on_decided>(this)};
  };

  void proceed(Call& call);
  void time_out(Call& call);
  void finish(Call& call, bool is_answered);
  void poll_soon();
  void poll_regularly();

  World& world_;
  Application& application_;
  config::Backend settings_;
  test::MinimalFakeMaster master_;
  ipc::LocalWorker local_worker_{master_.segment, master_.add_worker(0)};
  std::unique_ptr<balance::SharedBackend> shared_;
  std::list<std::shared_ptr<Call>> calls_;
  size_t refusals_ = 0;
  Duration jitter_ = world_.rng.pick({400us, 400us, 2000us});
};

}  // namespace proxyd::sim::sizing
