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

// What a master and its workers say to each other.
namespace proxyd::control {

// The job runner takes the same orders as a worker, and gives the same notices.
enum class Role : uint8_t { worker, runner };

// What a worker must know before it has a loop. It travels on the command line.
struct WorkerLaunch {
  config::Io io{};
  std::string user;  // empty: stay as started
  ipc::WorkerId worker_id{};
  uint32_t workers = 0;  // in its generation
  Role role = Role::worker;

  std::vector<std::string> to_arguments() const;
  // Nothing unless they are a worker's.
  static std::optional<WorkerLaunch> from_arguments(std::span<char* const> arguments);
};

// From the master.
namespace order {

struct Socket {
  uint64_t id = 0;
  size_t listener = 0;  // index into Config::listeners
  os::SharedFd fd;
};

// Get ready to serve this, in place of anything prepared before. Answered by Prepared or Refused.
// A descriptor is null where there is none.
struct Prepare {
  uint64_t attempt = 0;
  uint64_t generation = 0;
  bool runs_backend_monitor = false;  // until it drains
  std::shared_ptr<const std::string> wire;
  std::vector<Socket> sockets;
  os::SharedFd access_log;
  os::SharedFd error_log;
  os::SharedFd spool_dir;
  // The door is a pair of datagram sockets. Whoever wants the runner sends one end of a new link through it,
  // where that waits while there is no runner. Only the runner gets the last two.
  os::SharedFd runner_socket_client;
  os::SharedFd runner_socket_server;
  os::SharedFd jobs_dir;
  bool descriptors_lost = false;  // on arrival: the worker had no room for them
};

// Serve what was prepared. Answered by Committed.
struct Commit {
  // For the first worker in a new segment: what it must put on the boards before it serves. Each item is
  // {backend, drained_entries, servers}, with `servers` as in a BackendReport.
  SharedJson server_states = json::shared_null();
};
struct RollBack {};
// Answered by Report.
struct Ping {};

// Stop accepting, and exit when the last connection has gone. Answered by Draining.
struct Drain {
  Duration idle_grace{};
  std::vector<uint64_t> inherited_sockets;  // other workers will serve these queues
};

// Close everything and exit. Answered by Stopped.
struct Stop {};

// For what the master cannot do itself, since it takes no shared lock. Answered by Answer, unless it is read
// after `expiry`: by then another worker has been asked, and acting late could undo a later command.
struct Query {
  uint64_t id = 0;
  Instant expiry;
  std::string topic;
  SharedJson details = json::shared_null();
};

// `ready` routes say 503 from here on.
struct Quitting {};

// Write to these logs from here on, also under a config that is being prepared. Answered by Reopened.
struct Reopen {
  uint64_t round = 0;
  os::SharedFd access_log;
  os::SharedFd error_log;
  bool descriptors_lost = false;
};

// The master has moved to another segment, so those who are left in this one must supervise themselves.
struct Detach {};

// For a runner that has prepared: it will be committed once the last runner has closed the stores. If the
// master dies before that, it commits by itself.
struct ExpectCommit {};

// The answer to SpoolDirFailed. `fd` is null if the folder cannot be used.
struct SpoolDir {
  os::SharedFd fd;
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
// It asks to be replaced, and serves until it is.
struct ReplacementWanted {
  std::string reason;     // goes on from "worker 123 "
  bool can_wait = false;  // it has only passed a limit of `recycle`
};
struct Answer {
  uint64_t id = 0;
  Result<SharedJson> outcome = json::shared_null();
};

struct Reopened {
  uint64_t round = 0;
  std::string failure;  // empty if it has
};

// No file can be made in the spool's folder, so it should be opened again.
struct SpoolDirFailed {};

}  // namespace notice

// What an Query can be about: its details, and then its answer.
namespace topic {

// {first, names} gives a BackendReport for each of the first few names, or null for a backend that is unused.
// `first` is where the names begin in Config::backends, unless a reload has moved them. With {with_drains:
// true}, each report also lists its `drained_entries`: those of `servers` whose later addresses start
// drained.
inline constexpr std::string_view kBackends = "backends";
// Takes no details, and gives the figures of all workers together, for `top`.
inline constexpr std::string_view kMetrics = "metrics";
// {backend, server} gives {drained, in_use}. The last two first change whether it is drained.
inline constexpr std::string_view kServer = "server";
inline constexpr std::string_view kDrain = "drain";
inline constexpr std::string_view kEnable = "enable";
// For the runner: the details and the result of `proxyctl jobs`.
inline constexpr std::string_view kJobs = "jobs";

}  // namespace topic

// A message's type is its position here, so add new ones at the end: after an upgrade, the two sides may be
// of different builds.
using Order = std::variant<order::Prepare, order::Commit, order::RollBack, order::Ping, order::Drain,
                           order::Stop, order::Query, order::Quitting, order::Reopen, order::Detach,
                           order::ExpectCommit, order::SpoolDir>;
using Notice = std::variant<notice::Started, notice::Prepared, notice::Refused, notice::Committed,
                            notice::Report, notice::Draining, notice::Stopped, notice::ReplacementWanted,
                            notice::Answer, notice::Reopened, notice::SpoolDirFailed>;

inline constexpr MessageLimits kOrderLimits{.bytes = kGiB, .descriptors = size_t{1} << 20};
inline constexpr MessageLimits kNoticeLimits{.bytes = 4 * kMiB, .descriptors = 0};

notice::Answer make_answer(uint64_t id, Result<Json> outcome);

Message encode_order(const Order& order);
Message encode_notice(const Notice& notice);
// Nothing for an unknown type.
std::optional<Order> decode_order(const Message& message);
// Its text is made short and printable.
std::optional<Notice> decode_notice(const Message& message);

std::string_view name_of(config::Io io);
config::Io io_named(std::string_view name);

}  // namespace proxyd::control
