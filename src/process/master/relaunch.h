#pragma once

#include <string>
#include <vector>

#include "core/os/program.h"
#include "process/master/agenda.h"
#include "process/master/ticket_rotation.h"
#include "services/control/server.h"

namespace proxyd::master {

// How the daemon was first started. It is the same after every upgrade.
struct Origin {
  std::string path;
  std::string process_name;
  std::vector<std::string> arguments;
};

// The old build, kept in case the new one fails.
struct WayBack {
  os::SharedFd program;
  std::string environment;  // NAME=VALUE, each ended by a NUL; a wrapper of the new build may have changed it
};

// What a master finds when it has been executed by the one before.
struct Legacy {
  os::Fd file;
  control::HandoverReader handover;
  // Set when this is the old build, back after the new one has failed.
  std::optional<Error> failure;

  // Nothing at a first start.
  static Result<std::optional<Legacy>> find();
  const control::Json& state() const { return handover.state(); }
  Origin origin(std::vector<std::string> arguments) const;
  WayBack way_back() const;
  // Passes it back to the old build, provided that nothing has been taken from it. Returns only on failure.
  Error give_back(std::vector<std::string> arguments, const Error& reason) const;
};

// Replaces the master's program, under the same pid and with all that the master holds.
class Relaunch : Pinned {
 public:
  Relaunch(const MasterContext& parts, const control::Server& server, const Agenda& agenda,
           const TicketRotation& tickets, Origin origin)
      : parts_(parts),
        server_(server),
        agenda_(agenda),
        tickets_(tickets),
        origin_(std::move(origin)),
        poll_(parts.loop, parts.changed) {}

  const Origin& origin() const { return origin_; }
  // For a probe to read.
  Result<os::Fd> snapshot() const;
  // True once no message is half-way through a socket. Until then, it has the caller advanced again.
  Result<bool> await_rest(Duration waited);
  // These return only on failure.
  Error go_forward() const;
  Error go_back(const WayBack& way, const Error& reason) const;

 private:
  Result<os::Fd> save(control::HandoverWriter& handover, const WayBack& way_back,
                      control::Json children) const;

  MasterContext parts_;
  const control::Server& server_;
  const Agenda& agenda_;
  const TicketRotation& tickets_;
  Origin origin_;
  WayBack self_{os::share(os::open_own_program()), os::packed_environment()};
  Countdown poll_;
};

}  // namespace proxyd::master
