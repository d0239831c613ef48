// The command line of a worker or a job runner.
#include "core/base/text.h"
#include "services/control/worker_protocol.h"

namespace proxyd::control {
namespace {

constexpr std::string_view kWorkerTitle = "proxyd: worker";
constexpr std::string_view kRunnerTitle = "proxyd: job runner";

}  // namespace

std::vector<std::string> WorkerLaunch::to_arguments() const {
  return {std::string(role == Role::runner ? kRunnerTitle : kWorkerTitle), std::string(name_of(io)), user,
          concat(static_cast<uint32_t>(worker_id)), concat(workers)};
}

std::optional<WorkerLaunch> WorkerLaunch::from_arguments(std::span<char* const> arguments) {
  if (arguments.size() != 5 || (arguments[0] != kWorkerTitle && arguments[0] != kRunnerTitle))
    return std::nullopt;
  return WorkerLaunch{io_named(arguments[1]), arguments[2],
                      static_cast<ipc::WorkerId>(parse_decimal(arguments[3]).value_or(0)),
                      static_cast<uint32_t>(parse_decimal(arguments[4]).value_or(0)),
                      arguments[0] == kRunnerTitle ? Role::runner : Role::worker};
}

}  // namespace proxyd::control
