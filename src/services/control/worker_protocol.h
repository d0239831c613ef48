#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "config/config.h"
#include "core/base/units.h"
#include "core/ipc/worker_table.h"
#include "services/control/frame.h"

// The messages between the master and its children. The master sends orders, and the children send notices.
namespace proxyd::control {

// The job runner and the certificate manager take the same orders as a worker, and send the same notices.
enum class Role : uint8_t { worker, runner, manager };

// An encoded certificates::Update. It is never null.
using CertificateBytes = std::shared_ptr<const std::string>;

// The settings that a worker needs before it has an event loop. They are passed on its command line.
struct WorkerLaunch {
  config::Io io{};
  std::string user;  // if empty, the user does not change
  ipc::WorkerId worker_id{};
  uint32_t workers = 0;  // the number of workers in its generation
  Role role = Role::worker;

  std::vector<std::string> to_arguments() const;
  // Returns nothing unless the arguments are those of a child.
  static std::optional<WorkerLaunch> from_arguments(std::span<char* const> arguments);
};

// From the master.
namespace order {

struct Socket {
  uint64_t id = 0;
  size_t listener = 0;  // index into Config::listeners
  os::SharedFd fd;
};

// An access log that routes name.
struct RouteLog {
  std::string name;  // from LogTarget::name()
  os::SharedFd fd;
};

// Prepare to serve this config, replacing any that was prepared before. Answered by Prepared or Refused.
// Unused descriptors are null.
struct Prepare {
  uint64_t attempt = 0;
  uint64_t generation = 0;
  bool runs_backend_monitor = false;  // until the worker drains
  std::shared_ptr<const std::string> wire;
  std::vector<Socket> sockets;
  os::SharedFd access_log;
  os::SharedFd error_log;
  std::vector<RouteLog> route_logs;
  os::SharedFd spool_dir;
  os::SharedFd cache_dir;
  // The runner socket is a pair of datagram sockets. A process connects by sending one end of a new socket
  // pair through it, where that end waits while there is no runner. Only the runner gets the server end and
  // `jobs_dir`.
  os::SharedFd runner_socket_client;
  os::SharedFd runner_socket_server;
  os::SharedFd jobs_dir;
  os::SharedFd certificates_dir;  // only the certificate manager gets it
  bool descriptors_lost = false;  // set on arrival, if the worker had no room for them
};

// Serve what was prepared. Answered by Committed.
struct Commit {
  // The server states that the first worker in a new segment must restore before it serves. Each item is
  // {backend, drained_entries, servers}, with `servers` as in a BackendReport.
  SharedJson server_states = json::shared_null();
};
// Discard what was prepared.
struct RollBack {};
// Answered by Report.
struct Ping {};

// Stop accepting, and exit when the last connection has closed. Answered by Draining.
struct Drain {
  Duration idle_grace{};
  std::vector<uint64_t> inherited_sockets;  // other workers will accept on these sockets
};

// Close everything and exit. Answered by Stopped.
struct Stop {};

// Asks for work that the master cannot do itself, since it takes no shared lock. Answered by Answer. A worker
// ignores a query that it reads after `expiry`: by then another worker has been asked, and acting late could
// undo a later command.
struct Query {
  uint64_t id = 0;
  Instant expiry;
  std::string topic;
  SharedJson details = json::shared_null();
};

// The daemon is quitting, so `ready` routes must answer 503.
struct Quitting {};

// Switch to these log files, including in a config that is being prepared. Answered by Reopened.
struct Reopen {
  uint64_t round = 0;
  os::SharedFd access_log;
  os::SharedFd error_log;
  std::vector<RouteLog> route_logs;
  bool descriptors_lost = false;
};

// The master has moved to another segment, so the workers that remain in the old segment must supervise
// themselves.
struct Detach {};

// Tells a prepared runner that it will be committed once the previous runner has closed the stores. If the
// master dies before that, the runner commits by itself.
struct ExpectCommit {};

// The answer to FolderFailed. `fd` is null if the folder cannot be used.
struct Folder {
  os::SharedFd fd;
};

// For a worker: use these automatic certificates and challenges. Answered by CertificatesApplied.
struct Certificates {
  CertificateBytes update;
};

// For the certificate manager: every worker has applied this many more of its updates.
struct CertificatesRelayed {
  uint64_t count = 0;
};

}  // namespace order

// From a worker.
namespace notice {

struct Started {
  config::Io io{};
  std::string fallback_reason;  // why `auto` did not get io_uring
};
struct Prepared {
  uint64_t attempt = 0;
};
struct Refused {
  uint64_t attempt = 0;
  std::string reason;
};
struct Committed {};
struct Report {
  uint64_t connections = 0;
  uint64_t lag_us = 0;
  uint64_t utilisation_percent = 0;
  uint64_t slow_callbacks = 0;
};
struct Draining {};
struct Stopped {
  uint64_t connections_closed = 0;
};
// The worker asks to be replaced, and keeps serving until then.
struct ReplacementWanted {
  std::string reason;     // completes a sentence that starts "worker 123 "
  bool can_wait = false;  // true if the worker has only passed a `recycle` limit
};
struct Answer {
  uint64_t id = 0;
  Result<SharedJson> outcome = json::shared_null();
};

struct Reopened {
  uint64_t round = 0;
  std::string failure;  // empty on success
};

// A worker cannot create files in the spool folder, or the certificate manager in its own, so the master
// should open the folder again.
struct FolderFailed {};

// From the certificate manager. Answered by CertificatesRelayed.
struct Certificates {
  CertificateBytes update;
};
struct CertificatesApplied {};

}  // namespace notice

// The topics of a Query. Each comment gives the query's details, and then its answer.
namespace topic {

// {first, names} gives a BackendReport for each of the first few names, or null for a backend that is unused.
// `first` is where the names begin in Config::backends, unless a reload has moved them. With {with_drains:
// true}, each report also lists its `drained_entries`: the entries of `servers` whose newly resolved
// addresses start drained.
inline constexpr std::string_view kBackends = "backends";
// Takes no details, and gives the metrics of all workers together, for `top`.
inline constexpr std::string_view kMetrics = "metrics";
// {backend, server} gives {drained, in_use}. kDrain and kEnable first change whether the server is drained.
inline constexpr std::string_view kServer = "server";
inline constexpr std::string_view kDrain = "drain";
inline constexpr std::string_view kEnable = "enable";
// An ExplainCommand gives the result of `proxyctl explain`.
inline constexpr std::string_view kExplain = "explain";
// A PurgeCommand gives null, once the purge holds for every worker and is on disk.
inline constexpr std::string_view kPurge = "purge";
// For the runner: the details and the result of `proxyctl jobs`.
inline constexpr std::string_view kJobs = "jobs";
// For the certificate manager: {name} renews that name, and gives {renewed, not_after}.
inline constexpr std::string_view kRenew = "renew";

}  // namespace topic

// A message's type is its position here, so add new ones at the end: after an upgrade, the two sides may be
// of different builds.
using Order =
    std::variant<order::Prepare, order::Commit, order::RollBack, order::Ping, order::Drain, order::Stop,
                 order::Query, order::Quitting, order::Reopen, order::Detach, order::ExpectCommit,
                 order::Folder, order::Certificates, order::CertificatesRelayed>;
using Notice =
    std::variant<notice::Started, notice::Prepared, notice::Refused, notice::Committed, notice::Report,
                 notice::Draining, notice::Stopped, notice::ReplacementWanted, notice::Answer,
                 notice::Reopened, notice::FolderFailed, notice::Certificates, notice::CertificatesApplied>;

inline constexpr MessageLimits kOrderLimits{.bytes = kGiB, .descriptors = size_t{1} << 20};
inline constexpr MessageLimits kNoticeLimits{.bytes = 4 * kMiB, .descriptors = 0};

notice::Answer make_answer(uint64_t id, Result<Json> outcome);

Message encode_order(const Order& order);
Message encode_notice(const Notice& notice);
// Both return nothing for an unknown message type.
std::optional<Order> decode_order(const Message& message);
// Text from a worker is not trusted, so it is truncated and made printable.
std::optional<Notice> decode_notice(const Message& message);

std::string_view name_of(config::Io io);
config::Io io_named(std::string_view name);

}  // namespace proxyd::control
