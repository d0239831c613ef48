#pragma once

#include <string>

#include "core/base/result.h"
#include "services/control/job_command.h"

namespace proxyd::cmd {

// The arguments of `proxyctl jobs`, as typed. Text that was not given is empty.
struct JobArguments {
  std::string action;
  std::string operand;  // an ID or a queue
  std::string queue;
  std::string state;
  std::string limit;
  bool all = false;
};

// Checks the arguments and builds the command. Any error is a usage error.
Result<control::JobCommand> interpret(const JobArguments& words);

}  // namespace proxyd::cmd
