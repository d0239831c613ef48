#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/load.h"
#include "core/os/account.h"
#include "process/master/listener_set.h"
#include "services/control/worker_protocol.h"

namespace proxyd::master {

// The settings that a running worker cannot change. A deployment in which they differ needs new workers.
struct WorkerSettings {
  uint32_t workers = 0;
  config::Io io{};
  std::optional<os::Account> user;  // nullopt means the master's own user

  static Result<WorkerSettings> of(const config::Config& config, std::vector<std::string>& warnings);
  control::WorkerLaunch launch(control::Role role = control::Role::worker) const {
    // The certificate manager has too little traffic to be worth a ring's locked memory.
    return {.io = role == control::Role::manager ? config::Io::epoll : io,
            .user = user ? user->name : "",
            .workers = workers,
            .role = role};
  }
  bool operator==(const WorkerSettings&) const = default;
};

// The socket pair through which workers connect to the job runner. It is created for the first deployment
// that has jobs, and shared by all later ones.
struct RunnerSocket {
  os::SharedFd client;
  os::SharedFd server;

  static Result<RunnerSocket> make();
};

// One loaded config, with every socket, log and folder that the master has opened for it. Destruction closes
// whatever no other deployment shares. Generation 0 stands for the state before the first config.
struct Deployment {
  uint64_t generation = 0;
  config::Config config;  // without its routes
  std::shared_ptr<const std::string> wire;
  std::vector<std::string> warnings;
  WorkerSettings worker_settings;
  ListenerSet listeners;
  os::SharedFd access_log;
  os::SharedFd error_log;
  std::vector<control::order::RouteLog> route_logs;
  os::SharedFd spool_dir;
  os::SharedFd cache_dir;  // locked; null unless the cache has a folder
  RunnerSocket runner_socket;
  os::SharedFd jobs_dir;
  config::Redactor redactor;  // empty if this deployment was read from a handover

  static Result<Deployment> open(config::Loaded loaded, const Deployment& current);
  control::order::Prepare order_for(uint32_t position) const;
  control::order::Prepare order_for_runner() const;
  // This opens the certificates' folder afresh. The manager asks again if that fails.
  control::order::Prepare order_for_manager() const;
  bool has_automatic_names() const { return !config.automatic_names.empty(); }
  bool has_jobs() const { return !config.jobs.empty(); }
  // Opens the access logs and the error log. If any fails, all stay unchanged.
  Result<> open_logs();

  Json save(control::HandoverWriter& handover) const;
  // Reads only the config, which is the only part that can fail. resume() restores the rest.
  static Result<Deployment> read(const Json& saved, const control::HandoverReader& handover);
  void resume(const Json& saved, const control::HandoverReader& handover);
};

}  // namespace proxyd::master
