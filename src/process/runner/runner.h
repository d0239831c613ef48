#pragma once

#include "core/io/unpaused_timer.h"
#include "handlers/jobs/local_job_api.h"
#include "handlers/jobs/rpc/remote_job_api.h"
#include "handlers/jobs/rpc/rpc_server.h"
#include "process/child/loop_health.h"
#include "process/child/memory_reclaimer.h"
#include "process/child/preparation.h"
#include "process/child/self_supervision.h"
#include "process/runner/runner_socket_relay.h"
#include "process/runner/setup.h"
#include "process/runner/store_handoff.h"
#include "services/control/message_socket.h"

namespace proxyd::runner {

// The job runner process. It stores and delivers jobs under the master's orders, and stops the loop when it
// is done. If the master dies, it finishes its deliveries, and serves the runner socket while any process can
// still use it.
class Runner final : Pinned, control::MessageSocketHandler {
 public:
  // If `defect` is set, the runner refuses every config with that error.
  Runner(io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master, std::optional<Error> startup_error);
  ~Runner();

  void send_notice(const control::Notice& notice);

 private:
  enum class Phase : uint8_t { serving, handing_over, retired, stopping, over };

  void on_message(control::Message message) override;
  void on_closed(const Error& reason) override;

  void handle(control::order::Prepare& order);
  void handle(const control::order::Commit& order);
  void handle(const control::order::RollBack& order);
  void handle(const control::order::Ping& order);
  void handle(const control::order::Drain& order);
  void handle(const control::order::Stop& order);
  void handle(const control::order::Query& order);
  void handle(const control::order::Quitting& order);
  void handle(const control::order::Reopen& order);
  void handle(const control::order::Detach& /*order*/) { supervision_.start(); }
  void handle(const control::order::ExpectCommit& /*order*/) { is_appointed_ = true; }
  // The next three are for other roles.
  void handle(const control::order::Folder& /*order*/) {}
  void handle(const control::order::Certificates& /*order*/) {}
  void handle(const control::order::CertificatesRelayed& /*order*/) {}

  child::MemoryReclaimer::Usage usage() const { return {api_->in_flight(), backend_threads_.threads()}; }
  void serve_as_orphan();
  void claim_stores();
  void hand_over_to_daemon(os::SharedFd runner_socket_client);
  void stop() { handle(control::order::Stop{}); }
  void stop_accepting();
  void update();
  void resign_if_unneeded();
  void finish_stopping();

  io::Loop& loop_;
  std::optional<Error> startup_error_;
  control::MessageSocket master_;
  child::LoopHealth health_;
  child::SelfSupervision supervision_;
  Phase phase_ = Phase::serving;
  bool is_appointed_ = false;
  bool is_quitting_ = false;
  bool has_resigned_ = false;
  bool is_server_open_ = false;  // true until the server has sent its last pending reply
  size_t interrupted_deliveries_ = 0;
  io::UnpausedTimer stop_deadline_{loop_, Callback::to<&Runner::finish_stopping>(this)};
  io::UnpausedTimer orphan_deadline_{loop_, Callback::to<&Runner::stop>(this)};

  // Each member below depends only on members declared before it.
  io::ThreadPool config_threads_{loop_, "config", child::kConfigPoolLimits};
  child::MemoryReclaimer reclaimer_{loop_, config_threads_, [this] { return usage(); }};
  io::ThreadPool backend_threads_{loop_, "backend", {}};
  backend::PoolRegistry registry_;
  backend::CallContext context_{loop_, backend_threads_, [](ClientKey /*client*/) { return false; }};
  std::shared_ptr<backend::Pools> pools_;  // of the committed config
  os::SharedFd runner_socket_client_;
  os::SharedFd runner_socket_server_;
  os::SharedFd jobs_dir_;
  std::optional<jobs::RemoteJobApi> successor_;
  std::unique_ptr<jobs::LocalJobApi> api_;
  std::optional<jobs::RpcServer> server_;
  std::optional<child::Preparation<Setup>> preparation_;
  // The next two are set only after the master has died.
  std::optional<RunnerSocketRelay> socket_relay_;
  std::optional<StoreHandoff> store_handoff_;
};

}  // namespace proxyd::runner
