#pragma once

#include <optional>
#include <span>
#include <string>

#include "config/load.h"
#include "services/control/commands.h"
#include "services/control/explain_command.h"
#include "services/control/job_command.h"

// The command lines of both programs.
namespace proxyd::cmd {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

struct DaemonOptions {
  std::string file;  // empty when the flags are the whole config
  config::Flags flags;
  bool check_only = false;
};

struct ControlOptions {
  std::string socket;
  std::string file;
  control::Request request;
  control::JobCommand job_command;          // also in the request, if that is for `jobs`
  control::ExplainCommand explain_command;  // likewise, for `explain`
  bool json = false;
};

// These return an exit status if the program should exit, after printing help, the version or a usage error.
std::optional<int> parse(std::span<char* const> arguments, const config::Schema& schema,
                         DaemonOptions& options);
std::optional<int> parse(std::span<char* const> arguments, ControlOptions& options);

// Prints `error` for `program`, and returns kFailed.
int fail(std::string_view program, const Error& error);

}  // namespace proxyd::cmd
