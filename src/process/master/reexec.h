#pragma once

#include <string>
#include <vector>

#include "core/os/program.h"
#include "process/master/change_queue.h"
#include "process/master/ticket_rotation.h"
#include "services/control/server.h"

namespace proxyd::master {

// How the daemon was first started. It is the same after every upgrade.
struct StartCommand {
  std::string path;
  std::string process_name;
  std::vector<std::string> arguments;
};

// The old build, kept in case the new one fails.
struct Rollback {
  os::SharedFd program;
  std::string environment;  // NAME=VALUE, each ended by a NUL; a wrapper of the new build may have changed it
};

// What a master finds when it has been executed by the one before.
struct HandoverState {
  os::Fd file;
  control::HandoverReader handover;
  // Set when this is the old build, back after the new one has failed.
  std::optional<Error> failure;

  // Nothing at a first start.
  static Result<std::optional<HandoverState>> find();
  const Json& state() const { return handover.state(); }
  StartCommand start_command(std::vector<std::string> arguments) const;
  Rollback rollback() const;
  // Passes it back to the old build, provided that nothing has been taken from it. Returns only on failure.
  Error roll_back(std::vector<std::string> arguments, const Error& reason) const;
};

// Replaces the master's program, under the same pid and with all that the master holds.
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
  // For a probe to read.
  Result<os::Fd> snapshot() const;
  // True once no message is half-way through a socket. Until then, it has the caller advanced again.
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
