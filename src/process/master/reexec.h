#pragma once

#include <string>
#include <vector>

#include "core/os/program.h"
#include "process/master/change_queue.h"
#include "process/master/ticket_rotation.h"
#include "services/control/server.h"

namespace proxyd::master {

// The command that first started the daemon. It stays the same across upgrades.
struct StartCommand {
  std::string path;
  std::string process_name;
  std::vector<std::string> arguments;
};

// The old build's binary and environment, kept in case the new build fails.
struct Rollback {
  os::SharedFd program;
  // NAME=VALUE, each ended by a NUL. It is saved because a wrapper of the new build may change the
  // environment.
  std::string environment;
};

// The state that a master inherits from the master that executed it.
struct HandoverState {
  os::Fd file;
  control::HandoverReader handover;
  // Set if this is the old build, executed again after the new build failed.
  std::optional<Error> failure;

  // Returns nullopt at a first start.
  static Result<std::optional<HandoverState>> find();
  const Json& state() const { return handover.state(); }
  StartCommand start_command(std::vector<std::string> arguments) const;
  Rollback rollback() const;
  // Passes the state back to the old build. Nothing may have been taken from it. Returns only on failure.
  Error roll_back(std::vector<std::string> arguments, const Error& reason) const;
};

// Replaces the master's binary by exec, keeping its pid, descriptors and state.
class Reexec : Pinned {
 public:
  Reexec(const MasterContext& context, const control::Server& server, const ChangeQueue& changes,
         const TicketRotation& tickets, StartCommand start_command)
      : context_(context),
        server_(server),
        changes_(changes),
        tickets_(tickets),
        start_command_(std::move(start_command)),
        poll_(context.loop, context.changed) {}

  const StartCommand& start_command() const { return start_command_; }
  // Saves the state for a Preflight to read.
  Result<os::Fd> snapshot() const;
  // Returns true once no message is partly sent or received. Until then, it schedules another advance() of
  // the calling procedure.
  Result<bool> await_quiescence(Duration waited);
  // These return only on failure.
  Error exec_new_build() const;
  Error exec_old_build(const Rollback& rollback, const Error& reason) const;

 private:
  Result<os::Fd> save(control::HandoverWriter& handover, const Rollback& rollback, Json children) const;

  MasterContext context_;
  const control::Server& server_;
  const ChangeQueue& changes_;
  const TicketRotation& tickets_;
  StartCommand start_command_;
  Rollback self_{os::share(os::open_own_program()), os::packed_environment()};
  Countdown poll_;
};

}  // namespace proxyd::master
