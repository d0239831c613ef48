#pragma once

#include <vector>

#include "control/server.h"
#include "master/drainer.h"
#include "master/reloader.h"
#include "master/shutdown.h"
#include "master/status.h"
#include "master/watchdog.h"

namespace proxyd::master {

// Turns commands and signals into work for the master's parts.
class Master : Pinned {
 public:
  // Borrows `signals`, from os::capture_signals().
  Master(io::Loop& loop, control::Endpoint endpoint, int signals, const ipc::Segment& shared,
         ConfigSource source);

  // Until the daemon has quit. Fails only if it cannot start.
  Result<> run(config::Loaded first);

 private:
  void on_started(const Result<>& outcome);
  void on_command(const control::Request& request, control::Server::Reply reply,
                  control::Server::IsAwaited is_awaited);
  void on_signal(int number);
  void on_change();

  void reload(control::Server::Reply reply);
  void quit();
  void stop();
  void cease_supervising();

  io::Loop& loop_;
  control::Server server_;  // first, so that its lock outlasts the listeners
  // Any news of a child has every part look again, so none depends on the order of events.
  io::Deferred changed_{Callback::to<&Master::on_change>(this)};
  Children children_;
  Watchdog watchdog_;
  Supervisor supervisor_;
  Reloader reloader_;
  Relay relay_;
  StatusReporter status_;
  Drainer drainer_;
  Shutdown shutdown_;
  std::unique_ptr<io::Watcher> signal_watcher_;
  std::vector<control::Server::Reply> awaiting_exit_;
  bool quitting_ = false;
  Result<> outcome_;
};

}  // namespace proxyd::master
