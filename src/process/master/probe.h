#pragma once

#include <string>

#include "core/os/program.h"
#include "process/master/procedure.h"

namespace proxyd::master {

// Set for a child that is to answer_probe() rather than start a daemon.
inline constexpr const char* kProbeVariable = "PROXYD_PROBE";

// Has another build show, in a child, that it could take over. The child gets `state` to read, but none of
// the daemon's sockets or memory. Destruction kills it.
class Probe final : public Procedure {
 public:
  static std::unique_ptr<Procedure> start(const MasterContext& parts, const std::string& path,
                                          std::vector<std::string> arguments, const os::Fd& state);
  Probe(const MasterContext& parts, pid_t pid, os::Fd output);
  ~Probe() override;

  std::optional<Result<>> advance() override;

 private:
  pid_t pid_;
  os::Fd output_;
  Children::ExitStatus status_;
  Countdown deadline_;
};

// The child's side: reads the state and the config, and readies a worker that serves no one.
Result<> answer_probe(const ConfigSource& source);

}  // namespace proxyd::master
