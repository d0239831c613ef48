#pragma once

#include <string>

#include "core/os/program.h"
#include "process/master/procedure.h"

namespace proxyd::master {

// Set for a child that is to run_preflight() rather than start a daemon.
inline constexpr const char* kPreflightVariable = "PROXYD_PROBE";

// Has another build show, in a child, that it could take over. The child gets `state` to read, but none of
// the daemon's sockets or memory. Destruction kills it.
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

// The child's side: reads the state and the config, and readies a worker that serves no one.
Result<> run_preflight(const ConfigSource& source);

}  // namespace proxyd::master
