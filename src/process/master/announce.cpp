#include "process/master/announce.h"

#include "core/base/text.h"
#include "core/base/version.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using telemetry::Level;

// Workers can use different loops, for example when only some of the rings fit in locked memory.
std::string describe_loops(const std::vector<WorkerPtr>& workers) {
  size_t rings = 0;
  size_t epolls = 0;
  std::string reason;
  for (const WorkerPtr& worker : workers) {
    if (!worker) continue;
    ++(worker->startup_info().io == config::Io::io_uring ? rings : epolls);
    if (reason.empty()) reason = worker->startup_info().fallback_reason;
  }
  const auto on = [](size_t count, std::string_view loop) {
    return count == 0 ? std::string() : concat(count, count == 1 ? " worker on " : " workers on ", loop);
  };
  return concat(on(rings, "io_uring"), rings > 0 && epolls > 0 ? " and " : "", on(epolls, "epoll"),
                reason.empty() ? "" : concat(" (fell back: ", reason, ')'));
}

std::string list_addresses(const config::Config& config) {
  std::string text;
  for (const config::Listener& listener : config.listeners) {
    text += concat(text.empty() ? ", listening on " : ", ", listener.address.to_string());
  }
  return text;
}

// A log message is a single line, and a config error can span several.
void log_lines(Level level, std::string_view text) {
  while (!text.empty()) telemetry::log(level, take_until(text, '\n'));
}

}  // namespace

void apply_log_settings(const Deployment& deployment) {
  telemetry::set_error_log(deployment.error_log ? os::duplicate(deployment.error_log->get()) : os::Fd(),
                           deployment.config.log.level);
}

void announce_success(Change change, const WorkerSupervisor& supervisor) {
  if (change == Change::reopen) return telemetry::log(Level::info, "reopened the logs");
  const Deployment& deployment = supervisor.deployment();
  for (const std::string& warning : deployment.warnings) log_lines(Level::warn, warning);
  const std::string verb = change == Change::upgrade ? concat("upgraded to proxyd ", version()) : "reloaded";
  const std::string event = change == Change::start ? concat("proxyd ", version(), " is ready")
                                                    : concat(verb, ", generation ", deployment.generation);
  telemetry::log(Level::info, concat(event, ": ", describe_loops(supervisor.workers()),
                                     list_addresses(deployment.config)));
}

void announce_failure(Change change, const Error& error, const Deployment& current) {
  if (change == Change::reopen) return log_lines(Level::error, concat("reopen failed: ", error.message));
  log_lines(Level::error, concat(change == Change::upgrade ? "upgrade" : "reload", " failed, and generation ",
                                 current.generation, " is in use: ", error.message));
}

}  // namespace proxyd::master
