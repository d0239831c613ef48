#pragma once

#include <string>

#include "core/os/program.h"
#include "process/master/procedure.h"

namespace proxyd::master {

// This variable tells a child to call run_preflight() instead of starting a daemon.
inline constexpr const char* kPreflightVariable = "PROXYD_PROBE";

// Runs another build in a child process, to check that it could take over. The child can read `state`, but
// gets none of the daemon's sockets or shared memory. Destruction kills the child.
class Preflight final : public Procedure {
 public:
  static std::unique_ptr<Procedure> start(const MasterContext& context, const std::string& path,
                                          std::vector<std::string> arguments, const os::Fd& state);
  Preflight(const MasterContext& context, pid_t pid, os::Fd output);
  ~Preflight() override;

  std::optional<Result<>> advance() override;

 private:
  pid_t pid_;
  os::Fd output_;
  Children::ExitStatus status_;
  Countdown deadline_;
};

// The child's side of a Preflight. It reads the state and the config, and prepares one worker that serves no
// traffic.
Result<> run_preflight(const ConfigSource& source);

}  // namespace proxyd::master
