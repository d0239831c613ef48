#include "process/master/run.h"

#include <csignal>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/os/folder.h"
#include "core/os/process.h"
#include "process/master/layout_id.h"
#include "process/master/master.h"
#include "process/master/preflight.h"
#include "process/master/socket_activation.h"
#include "services/balance/shared_backend.h"
#include "services/limits/address_table.h"
#include "services/limits/rate_key_table.h"
#include "services/telemetry/log.h"
#include "services/telemetry/series.h"

namespace proxyd::master {
namespace {

// The signals stay blocked across an exec, so a signal that arrives during an upgrade waits for the new
// master.
Result<os::Fd> take_over_signals() {
  os::ignore_signals({SIGPIPE, SIGXFSZ});
  // If SIGCHLD were inherited as ignored, children would exit without leaving a status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  return os::capture_signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2});
}

// This is only a warning, since a service manager may create the folders just before the start.
void warn_of_missing_folders(const config::Config& config, std::vector<std::string>& warnings) {
  std::vector<std::string> paths{config.log.access.path, config.log.error.path};
  for (const config::SharedLogTarget& target : config.log.route_targets) paths.push_back(target->path);
  for (const config::Listener& listener : config.listeners) paths.push_back(listener.address.path);
  for (const std::string& path : paths) {
    if (path.empty() || ::access(os::parent_of(path).c_str(), F_OK) == 0 || errno != ENOENT) continue;
    warnings.push_back(concat("the folder of ", path, " does not exist, so proxyd could not start now"));
  }
}

Result<> start(const ConfigSource& source, const std::vector<std::string>& arguments) {
  auto activated = take_activated_sockets();
  if (!activated) return activated.error();
  auto loaded = source();
  if (!loaded) return loaded.error();
  const auto signals = take_over_signals();
  if (!signals) return signals.error();
  // The master uses epoll, since every fork would inherit an io_uring's mappings.
  const auto loop = io::make_epoll_loop();
  if (!loop) return loop.error();
  // A daemon that quits removes its control socket, so an existing socket indicates a crash.
  const bool follows_crash = ::access(loaded->config.control.c_str(), F_OK) == 0;
  auto endpoint = control::Endpoint::claim(loaded->config.control);
  if (!endpoint) return loaded->redactor.redact(endpoint.error());
  const auto shared = make_shared_memory();
  if (!shared) return shared.error();

  Master master(**loop, std::move(*endpoint), signals->get(), *shared, source,
                {os::started_path(), os::process_name(), arguments});
  master.start(std::move(*loaded), std::move(*activated), follows_crash);
  return master.run();
}

// Every step that can fail comes before anything is taken from `inherited`, so that it can be passed back to
// the old build intact.
Result<> resume(HandoverState inherited, const ConfigSource& source,
                const std::vector<std::string>& arguments) {
  const control::HandoverReader& handover = inherited.handover;
  const Json& state = inherited.state();
  if (auto checked = handover.check_version(); !checked)
    return inherited.roll_back(arguments, checked.error());
  auto running = Deployment::read(json::field(json::field(state, "supervisor"), "generation"), handover);
  if (!running) return inherited.roll_back(arguments, running.error());
  const auto signals = take_over_signals();
  if (!signals) return inherited.roll_back(arguments, signals.error());
  const auto loop = io::make_epoll_loop();
  if (!loop) return inherited.roll_back(arguments, loop.error());
  const int memory = static_cast<int>(json::count(json::field(state, "children"), "shared_memory"));
  const auto shared =
      handover.layout() == layout_id() ? ipc::Segment::attach(os::duplicate(memory)) : make_shared_memory();
  if (!shared) return inherited.roll_back(arguments, shared.error());

  StartCommand start_command = inherited.start_command(arguments);
  os::set_process_name(start_command.process_name);  // an exec by descriptor loses the name
  Master master(**loop,
                control::Endpoint::resume(json::field(json::field(state, "control"), "endpoint"), handover),
                signals->get(), *shared, source, std::move(start_command));
  master.resume(std::move(inherited), std::move(*running));
  return master.run();
}

}  // namespace

Result<> run(const ConfigSource& source, const std::vector<std::string>& arguments) {
  if (auto ensured = os::ensure_standard_descriptors(); !ensured) return ensured;
  os::raise_descriptor_limit();
  if (os::take_variable(kPreflightVariable)) return run_preflight(source);
  auto inherited = HandoverState::find();
  if (!inherited) return inherited.error();
  telemetry::start_error_log(telemetry::Mode::direct);
  std::optional<HandoverState>& found = *inherited;
  auto outcome = found ? resume(std::move(*found), source, arguments) : start(source, arguments);
  telemetry::stop_error_log();
  return outcome;
}

Result<ipc::Segment> make_shared_memory() {
  auto shared = ipc::Segment::create();
  if (!shared) return shared;
  limits::AddressTable::format(*shared);
  limits::RateKeyTable::format(*shared);
  balance::SharedBackend::format(*shared);
  telemetry::format_series(*shared);
  return shared;
}

Result<std::vector<std::string>> check(const ConfigSource& source) {
  os::raise_descriptor_limit();
  auto loaded = source();
  if (!loaded) return loaded.error();
  std::vector<std::string> more;
  if (auto worker_settings = WorkerSettings::of(loaded->config, more); !worker_settings)
    return loaded->redactor.redact(worker_settings.error());
  warn_of_missing_folders(loaded->config, more);
  for (const std::string& warning : more) loaded->warnings.push_back(loaded->redactor.redact(warning));
  return std::move(loaded->warnings);
}

}  // namespace proxyd::master
