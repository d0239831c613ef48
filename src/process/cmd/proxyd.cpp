#include <iostream>

#include "handlers/modules.h"
#include "process/cmd/options.h"
#include "process/manager/run.h"
#include "process/master/run.h"
#include "process/runner/run.h"
#include "process/worker/run.h"

namespace proxyd::cmd {
namespace {

int status_of(const Result<>& outcome) { return outcome ? kDone : fail("proxyd", outcome.error()); }

int check(const DaemonOptions& options, const master::ConfigSource& source) {
  std::string dump;
  const auto warnings = master::check([&] {
    Result<config::Loaded> loaded = source();
    if (loaded) dump = std::move(loaded->dump);
    return loaded;
  });
  if (!warnings) return fail("proxyd", warnings.error());
  for (const std::string& warning : *warnings) std::cerr << "warning: " << warning << '\n';
  if (!options.flags.dump) {
    std::cout << (options.file.empty() ? "command line" : options.file) << ": OK\n";
    return kDone;
  }
  return std::cout << dump << std::flush ? kDone : fail("proxyd", {"cannot write to standard output"});
}

Result<> run_child(const control::WorkerLaunch& launch) {
  switch (launch.role) {
    case control::Role::runner: return runner::run(launch);
    case control::Role::manager: return manager::run(launch);
    case control::Role::worker: break;
  }
  return worker::run(launch);
}

int run(std::span<char* const> arguments) {
  if (const auto launch = control::WorkerLaunch::from_arguments(arguments))
    return status_of(run_child(*launch));

  DaemonOptions options;
  if (const auto status = parse(arguments, handlers::schema(), options)) return *status;
  const master::ConfigSource source = [&options] {
    return options.file.empty() ? config::load_flags(handlers::schema(), options.flags)
                                : config::load_file(handlers::schema(), options.file, options.flags);
  };
  if (options.check_only || options.flags.dump) return check(options, source);
  return status_of(master::run(source, {arguments.begin(), arguments.end()}));
}

}  // namespace
}  // namespace proxyd::cmd

int main(int argc, char** argv) { return proxyd::cmd::run({argv, static_cast<size_t>(argc)}); }
