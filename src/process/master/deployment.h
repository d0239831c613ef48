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

// What a running worker cannot change. A generation with another shape needs new workers.
struct WorkerSettings {
  uint32_t workers = 0;
  config::Io io{};
  std::optional<os::Account> user;  // none: the master's own

  static Result<WorkerSettings> of(const config::Config& config, std::vector<std::string>& warnings);
  control::WorkerLaunch launch(control::Role role = control::Role::worker) const {
    return {.io = io, .user = user ? user->name : "", .workers = workers, .role = role};
  }
  bool operator==(const WorkerSettings&) const = default;
};

// How workers reach the job runner. Made for the first generation that has jobs, and shared by all after it.
struct RunnerSocket {
  os::SharedFd client;
  os::SharedFd server;

  static Result<RunnerSocket> make();
};

// One config, with everything that the master has opened for it. Dropping it undoes all that was new.
// Number 0 stands for the time before the first.
struct Deployment {
  uint64_t generation = 0;
  config::Config config;
  std::shared_ptr<const std::string> wire;
  std::vector<std::string> warnings;
  WorkerSettings worker_settings;
  ListenerSet listeners;
  os::SharedFd access_log;
  os::SharedFd error_log;
  os::SharedFd spool_dir;
  RunnerSocket runner_socket;
  os::SharedFd jobs_dir;
  config::Redactor redactor;  // empty in one that was read from a handover

  static Result<Deployment> open(config::Loaded loaded, const Deployment& current);
  control::order::Prepare order_for(uint32_t position) const;
  control::order::Prepare order_for_runner() const;
  bool has_jobs() const { return !config.jobs.empty(); }
  // Opens both or neither.
  Result<> open_logs();

  Json save(control::HandoverWriter& handover) const;
  // With nothing but its config, which is the only part that can fail.
  static Result<Deployment> read(const Json& saved, const control::HandoverReader& handover);
  void resume(const Json& saved, const control::HandoverReader& handover);
};

}  // namespace proxyd::master
