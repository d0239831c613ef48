#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>

#include "process/cmd/explain_file.h"
#include "process/cmd/options.h"
#include "process/cmd/top/top.h"
#include "services/control/client.h"

namespace proxyd::cmd {
namespace {

Result<std::string> find_socket(const ControlOptions& options) {
  if (!options.socket.empty()) return options.socket;
  if (!options.file.empty()) return config::control_path_in(options.file);
  const char* named = ::secure_getenv("PROXYD_CONTROL");
  if (named != nullptr && *named != '\0') return std::string(named);
  // A plain `proxyd` reads the default file, which may have moved the socket.
  std::string usual = config::default_control_path();
  if (::access(usual.c_str(), F_OK) == 0) return usual;
  auto configured = config::control_path_in(std::string(config::kDefaultPath));
  if (configured && *configured != usual) return configured;
  // If root's daemon may be running, a permission error is more useful than "not running".
  std::string system(config::kSystemControlPath);
  return ::access(system.c_str(), F_OK) == 0 || errno == EACCES ? system : usual;
}

Result<Json> run_command(const ControlOptions& options) {
  if (options.request.command->id == control::CommandId::explain && !options.file.empty())
    return explain_by_file(options.file, options.explain_command);
  const auto socket = find_socket(options);
  return socket ? control::run_command(*socket, options.request) : socket.error();
}

int run(std::span<char* const> arguments) {
  ControlOptions options;
  if (const auto status = parse(arguments, options)) return *status;
  if (options.request.command->id == control::CommandId::top) {
    const auto socket = find_socket(options);
    const Result<> watched = socket ? top::run(*socket, options.request) : socket.error();
    return watched ? kDone : fail("proxyctl", watched.error());
  }
  const auto result = run_command(options);
  if (!result) return fail("proxyctl", result.error());

  for (const Json& warning : json::items(*result, "warnings"))
    std::cerr << "warning: " << json::text(warning) << '\n';
  if (options.json) {
    std::cout << json::dump(*result, /*indent=*/2) << '\n';
  } else if (options.request.command->id == control::CommandId::jobs) {
    std::cout << control::describe_job_result(options.job_command, *result);
  } else if (options.request.command->describe != nullptr) {
    std::cout << options.request.command->describe(*result);
  }
  return std::cout.flush() ? kDone : fail("proxyctl", {"cannot write to standard output"});
}

}  // namespace
}  // namespace proxyd::cmd

int main(int argc, char** argv) { return proxyd::cmd::run({argv, static_cast<size_t>(argc)}); }
