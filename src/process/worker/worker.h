#pragma once

#include <memory>
#include <optional>
#include <set>

#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "core/io/unpaused_timer.h"
#include "frontend/service.h"
#include "handlers/backend/backend_monitor.h"
#include "process/child/loop_health.h"
#include "process/child/memory_reclaimer.h"
#include "process/child/self_supervision.h"
#include "process/worker/preparation.h"
#include "process/worker/recycle_monitor.h"
#include "services/control/message_socket.h"
#include "services/control/worker_protocol.h"
#include "services/fleet/member.h"
#include "services/telemetry/access_log.h"

namespace proxyd::worker {

// Runs a Service under the master's orders, and stops the loop when the service is done. If the master dies,
// the worker drains and exits by itself.
class Worker final : Pinned, control::MessageSocketHandler {
 public:
  // If `startup_error` is set, the worker refuses every config with that error.
  Worker(io::Loop& loop, ipc::LocalWorker& local_worker, os::Fd master, std::optional<Error> startup_error);

  void send_notice(const control::Notice& notice);

 private:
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
  void handle(const control::order::Detach& order);
  void handle(const control::order::ExpectCommit& /*order*/) {}  // sent only to a runner
  void handle(const control::order::Folder& order);
  void handle(const control::order::Certificates& order);
  void handle(const control::order::CertificatesRelayed& /*order*/) {}  // sent only to a manager

  child::MemoryReclaimer::Usage usage() const;
  void give_up_draining();
  void purge_cache(const control::order::Query& order);
  void share_purge(cache::Purge purge, uint64_t order_id);
  void switch_access_logs(const os::SharedFd& main, const std::vector<control::order::RouteLog>& of_routes);
  void switch_sockets(const std::vector<control::order::Socket>& sockets,
                      const std::vector<config::Listener>& listeners);

  io::Loop& loop_;
  std::optional<Error> startup_error_;
  control::MessageSocket master_;
  child::LoopHealth health_;
  child::SelfSupervision supervision_;
  limits::AddressTable addresses_;
  io::ThreadPools pools_;
  // Separate from pools_, so that traffic that fills those cannot block the reload that would relieve it.
  io::ThreadPool config_pool_{loop_, "config", child::kConfigPoolLimits};
  child::MemoryReclaimer reclaimer_{loop_, config_pool_, [this] { return usage(); }};
  telemetry::AccessLog access_log_;
  frontend::Service service_;  // declared after everything that it uses, so it is destroyed first
  fleet::Member fleet_;
  RecycleMonitor recycle_monitor_{
      loop_, service_, [this](std::string reason) {
        send_notice(control::notice::ReplacementWanted{std::move(reason), /*can_wait=*/true});
      }};
  config::LogLevel log_level_{};
  std::optional<backend::BackendMonitor> backend_monitor_;
  std::optional<Preparation> preparation_;
  std::set<frontend::Service::SocketId> listening_;
  io::UnpausedTimer orphan_deadline_{loop_, Callback::to<&Worker::give_up_draining>(this)};
};

}  // namespace proxyd::worker
