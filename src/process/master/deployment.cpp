#include "process/master/deployment.h"

#include <sys/socket.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/os/cores.h"
#include "core/os/process.h"
#include "core/os/socket_pair.h"
#include "handlers/modules.h"
#include "process/master/files.h"
#include "services/cache/state_file.h"

namespace proxyd::master {
namespace {

Result<os::Account> find_user(const std::optional<std::string>& name) {
  if (name) return os::Account::find(*name);
  auto own = os::Account::find("proxyd");
  return own ? own : os::Account::find("nobody");
}

bool is_current_user(const std::string& name) {
  const auto account = os::Account::find(name);
  return account && account->uid == ::geteuid();
}

void open_jobs_dir_if_needed(Deployment& next, const Deployment& current) {
  const auto uses_sqlite = [](const config::JobQueue& queue) { return !queue.redis; };
  if (std::none_of(next.config.jobs.begin(), next.config.jobs.end(), uses_sqlite)) return;
  if (const auto jobs_dir = open_private_dir(next.config.state_dir, kJobsDir, next.worker_settings.user)) {
    next.jobs_dir = *jobs_dir;
  } else if (current.jobs_dir && current.config.state_dir == next.config.state_dir) {
    next.jobs_dir = current.jobs_dir;
    next.warnings.push_back(
        concat("state_dir: ", jobs_dir.error().message, "; jobs stay in the folder that is open"));
  } else {
    next.warnings.push_back(
        concat("state_dir: ", jobs_dir.error().message, "; queues stored in SQLite cannot take jobs"));
  }
}

// A store's lock file stops a lost store from starting empty, but that file is lost with the jobs folder.
void warn_of_replaced_jobs_dir(Deployment& next, const Deployment& current) {
  if (!next.jobs_dir || !current.jobs_dir || next.config.state_dir != current.config.state_dir) return;
  if (is_same_file(current.jobs_dir->get(), next.jobs_dir->get())) return;
  next.warnings.push_back(
      concat("state_dir: ", next.config.state_dir,
             "/jobs was removed or replaced; the jobs that it held will not be delivered"));
}

// With `disk: off`, workers still get a folder that exists, and empty it: its files would miss the purges.
void open_cache_dir_if_needed(Deployment& next, const Deployment& current) {
  if (!next.config.cache.is_used) return;
  const bool has_disk = next.config.cache.disk.bytes > 0;
  const auto folder = open_cache_dir(next.config.state_dir, next.worker_settings.user, current.cache_dir,
                                     has_disk ? os::Folder::Missing::make : os::Folder::Missing::fail);
  if (folder) {
    next.cache_dir = *folder;
    // A folder that this daemon has served without has missed its purges. Without this file, it starts empty.
    if (current.wire && next.cache_dir != current.cache_dir)
      ::unlinkat(next.cache_dir->get(), std::string(cache::StateFile::kName).c_str(), 0);
  } else if (has_disk) {
    next.warnings.push_back(concat("state_dir: ", folder.error().message, "; the cache uses memory only"));
  }
}

Result<> open_files(Deployment& next, const Deployment& current) {
  if (auto opened = next.open_logs(); !opened) return opened;
  if (const auto spool_dir = open_spool_dir(next.config.state_dir, next.worker_settings.user)) {
    next.spool_dir = *spool_dir;
  } else {
    next.warnings.push_back(concat("state_dir: ", spool_dir.error().message,
                                   "; bodies too large for memory cannot be buffered until that is mended"));
  }
  open_cache_dir_if_needed(next, current);
  open_jobs_dir_if_needed(next, current);
  if (!next.has_automatic_names()) return {};
  if (auto folder = open_private_dir(next.config.state_dir, kCertificatesDir, next.worker_settings.user);
      !folder) {
    next.warnings.push_back(
        concat("state_dir: ", folder.error().message, "; no certificate is issued until that is mended"));
  }
  return {};
}

Result<> open_all(Deployment& next, const Deployment& current) {
  auto worker_settings = WorkerSettings::of(next.config, next.warnings);
  if (!worker_settings) return worker_settings.error();
  next.worker_settings = std::move(*worker_settings);

  auto listeners = ListenerSet::open(next.config.listeners, next.worker_settings.workers, current.listeners);
  if (!listeners) return listeners.error();
  next.listeners = std::move(*listeners);
  next.listeners.warn_of_unclaimed(next.warnings);

  auto runner_socket = next.has_jobs() && !current.runner_socket.server
                           ? RunnerSocket::make()
                           : Result<RunnerSocket>(current.runner_socket);
  if (!runner_socket) return runner_socket.error();
  next.runner_socket = std::move(*runner_socket);

  if (auto opened = open_files(next, current); !opened) return opened;
  warn_of_replaced_jobs_dir(next, current);
  return {};
}

Json save_account(const std::optional<os::Account>& user) {
  if (!user) return {};
  return Json::object(
      {{"name", user->name}, {"uid", user->uid}, {"gid", user->gid}, {"groups", user->groups}});
}

std::optional<os::Account> read_account(const Json& saved) {
  if (saved.is_null()) return std::nullopt;
  os::Account user{json::text(saved, "name"), static_cast<uid_t>(json::count(saved, "uid")),
                   static_cast<gid_t>(json::count(saved, "gid"))};
  for (const Json& group : json::items(saved, "groups"))
    user.groups.push_back(static_cast<gid_t>(json::count(group)));
  return user;
}

Json save_route_logs(const std::vector<control::order::RouteLog>& logs, control::HandoverWriter& handover) {
  Json saved = Json::array();
  for (const control::order::RouteLog& log : logs)
    saved.push_back(Json::object({{"name", handover.keep_bytes(log.name)}, {"fd", handover.keep(log.fd)}}));
  return saved;
}

}  // namespace

Result<RunnerSocket> RunnerSocket::make() {
  auto ends = os::SocketPair::make(SOCK_DGRAM, "cannot make a channel for the job runner");
  if (!ends) return ends.error();
  return RunnerSocket{os::share(std::move(ends->first)), os::share(std::move(ends->second))};
}

Result<WorkerSettings> WorkerSettings::of(const config::Config& config, std::vector<std::string>& warnings) {
  WorkerSettings worker_settings{config.workers ? *config.workers : os::usable_cores(), config.io};
  if (::geteuid() == 0) {
    auto user = find_user(config.user);
    if (!user) return Error{concat("user: ", user.error().message)};
    worker_settings.user = std::move(*user);
  } else if (config.user && !is_current_user(*config.user)) {
    warnings.push_back(
        concat("user: workers become '", *config.user, "' only when proxyd is started as root"));
  }
  const uint64_t most = worker_settings.workers * os::descriptors_for_clients();
  if (config.max_connections > most && config.max_connections != kUnlimited) {
    warnings.push_back(concat("max_connections: the limit on file descriptors leaves room for only ", most));
  }
  return worker_settings;
}

Result<Deployment> Deployment::open(config::Loaded loaded, const Deployment& current) {
  if (current.generation != 0 && loaded.config.control != current.config.control)
    return Error{"control: moving the socket needs a restart"};
  loaded.config.drop_routes();
  Deployment next{.generation = current.generation + 1,
                  .config = std::move(loaded.config),
                  .wire = std::make_shared<const std::string>(std::move(loaded.wire)),
                  .redactor = std::move(loaded.redactor)};
  if (auto opened = open_all(next, current); !opened) return next.redactor.redact(opened.error());
  for (const std::string& warning : next.warnings) loaded.warnings.push_back(next.redactor.redact(warning));
  next.warnings = std::move(loaded.warnings);
  return next;
}

Result<> Deployment::open_logs() {
  const auto access = open_log(config.log.access, worker_settings.user);
  if (!access) return Error{concat("log.access: ", access.error().message)};
  const auto error = open_log(config.log.error, worker_settings.user);
  if (!error) return Error{concat("log.error: ", error.error().message)};
  std::vector<control::order::RouteLog> of_routes;
  for (const config::SharedLogTarget& target : config.log.route_targets) {
    const auto file = open_log(*target, worker_settings.user);
    if (!file) return Error{concat("routes[].access_log: ", file.error().message)};
    of_routes.push_back({std::string(target->name()), *file});
  }
  route_logs = std::move(of_routes);
  access_log = *access;
  error_log = *error;
  return {};
}

control::order::Prepare Deployment::order_for(uint32_t position) const {
  return {.generation = generation,
          .runs_backend_monitor = position == 0,
          .wire = wire,
          .sockets = listeners.sockets_for(position),
          .access_log = access_log,
          .error_log = error_log,
          .route_logs = route_logs,
          .spool_dir = spool_dir,
          .cache_dir = cache_dir,
          .runner_socket_client = runner_socket.client};
}

control::order::Prepare Deployment::order_for_runner() const {
  return {.generation = generation,
          .wire = wire,
          .access_log = access_log,
          .error_log = error_log,
          .spool_dir = spool_dir,
          .runner_socket_client = runner_socket.client,
          .runner_socket_server = runner_socket.server,
          .jobs_dir = jobs_dir};
}

control::order::Prepare Deployment::order_for_manager() const {
  const Result<os::SharedFd> folder =
      open_private_dir(config.state_dir, kCertificatesDir, worker_settings.user);
  return {.generation = generation,
          .wire = wire,
          .error_log = error_log,
          .certificates_dir = folder ? *folder : nullptr};
}

// Other releases read and write the saved fields. See services/control/handover.h for what may change.
Json Deployment::save(control::HandoverWriter& handover) const {
  return Json::object({{"number", generation},
                       {"config", handover.keep_bytes(*wire)},
                       {"workers", worker_settings.workers},
                       {"user", save_account(worker_settings.user)},
                       {"listeners", listeners.save(handover)},
                       {"access_log", handover.keep(access_log)},
                       {"error_log", handover.keep(error_log)},
                       {"route_logs", save_route_logs(route_logs, handover)},
                       {"spool_dir", handover.keep(spool_dir)},
                       {"cache_dir", handover.keep(cache_dir)},
                       {"door_outside", handover.keep(runner_socket.client)},
                       {"door_inside", handover.keep(runner_socket.server)},
                       {"jobs_dir", handover.keep(jobs_dir)}});
}

Result<Deployment> Deployment::read(const Json& saved, const control::HandoverReader& handover) {
  auto text = std::make_shared<const std::string>(handover.bytes(json::field(saved, "config")));
  auto settings = config::from_wire(handlers::schema(), *text);
  if (!settings) return settings.error();
  settings->drop_routes();
  return Deployment{json::count(saved, "number"), std::move(*settings), std::move(text)};
}

void Deployment::resume(const Json& saved, const control::HandoverReader& handover) {
  worker_settings = {static_cast<uint32_t>(json::count(saved, "workers")), config.io,
                     read_account(json::field(saved, "user"))};
  listeners = ListenerSet::resume(json::field(saved, "listeners"), handover, config.listeners);
  access_log = handover.share(json::field(saved, "access_log"));
  error_log = handover.share(json::field(saved, "error_log"));
  for (const Json& log : json::items(saved, "route_logs"))
    route_logs.push_back({handover.bytes(json::field(log, "name")), handover.share(json::field(log, "fd"))});
  spool_dir = handover.share(json::field(saved, "spool_dir"));
  cache_dir = handover.share(json::field(saved, "cache_dir"));
  runner_socket = {handover.share(json::field(saved, "door_outside")),
                   handover.share(json::field(saved, "door_inside"))};
  jobs_dir = handover.share(json::field(saved, "jobs_dir"));
}

}  // namespace proxyd::master
