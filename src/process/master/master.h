#pragma once

#include <vector>

#include "process/master/cache_purger.h"
#include "process/master/folder_reopener.h"
#include "process/master/reexec.h"
#include "process/master/server_drainer.h"
#include "process/master/shutdown.h"
#include "process/master/status.h"
#include "process/master/systemd.h"
#include "process/master/ticket_rotation.h"
#include "process/master/watchdog.h"
#include "services/control/server.h"

namespace proxyd::master {

// The master process. It owns the components below, and passes commands and signals to them.
class Master final : Pinned, ChangeQueueHandler {
 public:
  // `signals` comes from os::capture_signals(), and is not owned.
  Master(io::Loop& loop, control::Endpoint endpoint, int signals, const ipc::Segment& shared,
         ConfigSource source, StartCommand start_command);

  // Call either start() or resume() before run().
  // After a crash, start() waits briefly for the previous daemon's workers to release their ports.
  void start(config::Loaded first, std::vector<ActivatedSocket> activated, bool follows_crash);
  // `running` is from Deployment::read().
  void resume(HandoverState inherited, Deployment running);
  // Runs until the daemon has quit. Fails only if the daemon cannot start.
  Result<> run();

 private:
  std::unique_ptr<Procedure> begin(Change change) override;
  void on_finished(Change change, const Result<>& outcome) override;
  Result<Deployment> open_deployment(Result<config::Loaded> loaded) const;
  std::unique_ptr<Procedure> roll_out(Result<config::Loaded> loaded);

  void on_command(const control::Request& request, control::Server::Reply reply,
                  control::Server::IsAwaited is_awaited);
  void on_certificates_command(const Json& details, control::Server::Reply reply);
  void on_signal(int number);
  void on_change();
  void release_memory();

  void request_change(Change change, const control::Request& request, control::Server::Reply reply);
  Json describe_success(Change change) const;
  void quit();
  void begin_draining();
  void stop(std::string_view cause);
  void begin_quitting();

  io::Loop& loop_;
  ConfigSource source_;
  control::Server server_;  // declared early, so that its lock outlives the listeners
  ServiceManager service_manager_;
  // Any change in a child makes every component re-examine its state, so none depends on the order of events.
  io::Deferred changed_{Callback::to<&Master::on_change>(this)};
  Children children_;
  Watchdog watchdog_;
  TicketRotation ticket_rotation_;
  WorkerSupervisor supervisor_;
  RunnerSupervisor runner_supervisor_{loop_, children_, supervisor_};
  ManagerSupervisor manager_supervisor_{loop_, children_, supervisor_};
  CertificateRelay certificates_{children_, supervisor_};
  FolderReopener folder_reopener_{children_, supervisor_};
  QueryRouter queries_{loop_, changed_, children_, supervisor_, runner_supervisor_, manager_supervisor_};
  MasterContext context_{
      loop_,         changed_, children_, supervisor_, runner_supervisor_, manager_supervisor_,
      certificates_, queries_};
  ChangeQueue changes_;
  Reexec reexec_;
  StatusReporter status_;
  ServerDrainer drainer_;
  CachePurger purger_{children_, supervisor_, queries_};
  Shutdown shutdown_;
  Timer shutdown_delay_{Callback::to<&Master::begin_draining>(this)};
  Timer release_delay_{Callback::to<&Master::release_memory>(this)};
  std::unique_ptr<io::Watcher> signal_watcher_;
  std::vector<control::Server::Reply> awaiting_exit_;
  bool quitting_ = false;
  Result<> outcome_;
};

}  // namespace proxyd::master
