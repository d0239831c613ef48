#include "master/run.h"

#include <csignal>

#include "balance/board.h"
#include "base/text.h"
#include "limits/address_table.h"
#include "master/master.h"
#include "os/folder.h"
#include "os/process.h"
#include "telemetry/log.h"

namespace proxyd::master {
namespace {

Result<os::Fd> take_over_signals() {
  os::ignore_signals({SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2});
  // If it were inherited as ignored, children would vanish without a status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  return os::capture_signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM});
}

// Only a warning, since a service manager may make them just before the start.
void warn_of_missing_folders(const config::Config& config, std::vector<std::string>& warnings) {
  std::vector<std::string> paths{config.log.access.path, config.log.error.path};
  for (const config::Listener& listener : config.listeners) paths.push_back(listener.address.path);
  for (const std::string& path : paths) {
    if (path.empty() || ::access(os::parent_of(path).c_str(), F_OK) == 0 || errno != ENOENT) continue;
    warnings.push_back(concat("the folder of ", path, " does not exist, so proxyd could not start now"));
  }
}

}  // namespace

Result<> run(const ConfigSource& source) {
  if (auto ensured = os::ensure_standard_descriptors(); !ensured) return ensured;
  os::raise_descriptor_limit();
  auto loaded = source();
  if (!loaded) return loaded.error();
  const auto signals = take_over_signals();
  if (!signals) return signals.error();
  // A ring's mappings would be inherited by every fork.
  const auto loop = io::make_epoll_loop();
  if (!loop) return loop.error();
  auto endpoint = control::Endpoint::claim(loaded->config.control);
  if (!endpoint) return endpoint.error();

  const auto shared = ipc::Segment::create();
  if (!shared) return shared.error();
  limits::AddressTable::format(*shared);
  balance::Board::format(*shared);

  telemetry::start_error_log(telemetry::Mode::direct);
  auto outcome =
      Master(**loop, std::move(*endpoint), signals->get(), *shared, source).run(std::move(*loaded));
  telemetry::stop_error_log();
  return outcome;
}

Result<std::vector<std::string>> check(const ConfigSource& source) {
  os::raise_descriptor_limit();
  auto loaded = source();
  if (!loaded) return loaded.error();
  if (auto shape = CrewShape::of(loaded->config, loaded->warnings); !shape) return shape.error();
  warn_of_missing_folders(loaded->config, loaded->warnings);
  return std::move(loaded->warnings);
}

}  // namespace proxyd::master
