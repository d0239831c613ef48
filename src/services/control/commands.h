#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/base/units.h"
#include "services/control/frame.h"

// What proxyctl can ask of a daemon. A connection carries one request and its reply.
namespace proxyd::control {

enum class CommandId : uint8_t {
  status,
  reload,
  quit,
  stop,
  drain,
  enable,
  upgrade,
  reopen,
  top,
  jobs,
  explain,
  certificates,
  cache
};

struct Operand {
  std::string_view name;
  std::string_view help;
};

// Describes one proxyctl command, for the command line and for the daemon.
struct Command {
  CommandId id;
  std::string_view name;
  std::string_view help;
  std::span<const Operand> operands;
  // Formats the result for a person to read.
  std::string (*describe)(const Json& result) = nullptr;
  // How long proxyctl waits. The daemon bounds slow commands itself.
  Duration timeout = kForever;
  bool offers_json = false;
  bool ends_daemon = false;
};

std::string describe_status(const Json& status);
std::string describe_reload(const Json& result);
std::string describe_upgrade(const Json& result);
std::string describe_reopen(const Json& result);
std::string describe_drain(const Json& result);
std::string describe_enable(const Json& result);
std::string describe_explanation(const Json& result);
std::string describe_certificates(const Json& result);
std::string describe_purge(const Json& result);
// The part of describe_status() for its list of automatic certificates.
std::string summarise_certificates(const Json& list);
// The part for its `cache`, which is null if no route uses the cache.
std::string summarise_cache(const Json& cache);

inline constexpr std::array kServerOperands = {
    Operand{"BACKEND", "The backend's name, as status shows it"},
    Operand{"SERVER", "An entry of its servers, or one address of a name there"},
};

inline constexpr std::array kCommands = {
    Command{.id = CommandId::status,
            .name = "status",
            .help = "Show the workers, listeners, backends, cache, job queues and certificates",
            .describe = describe_status,
            .timeout = std::chrono::seconds(45),
            .offers_json = true},
    Command{.id = CommandId::top,
            .name = "top",
            .help = "Watch the traffic, live",
            .timeout = std::chrono::seconds(10)},
    Command{.id = CommandId::reload,
            .name = "reload",
            .help = "Apply the configuration again; returns once it is live on every worker, or has failed",
            .describe = describe_reload,
            .timeout = std::chrono::minutes(5)},
    Command{.id = CommandId::upgrade,
            .name = "upgrade",
            .help = "Run the binary now at proxyd's path; returns once it serves, or has failed",
            .describe = describe_upgrade,
            .timeout = std::chrono::minutes(5)},
    Command{.id = CommandId::reopen,
            .name = "reopen",
            .help = "Open the log files again; returns once every worker has",
            .describe = describe_reopen,
            .timeout = std::chrono::minutes(5)},
    Command{.id = CommandId::drain,
            .name = "drain",
            .help = "Send a server no more requests; returns once it has none in progress",
            .operands = kServerOperands,
            .describe = describe_drain},
    Command{.id = CommandId::enable,
            .name = "enable",
            .help = "Put a drained server back in service",
            .operands = kServerOperands,
            .describe = describe_enable,
            .timeout = std::chrono::seconds(45)},
    Command{.id = CommandId::jobs, .name = "jobs", .help = "List, show, retry, cancel or purge jobs"},
    Command{.id = CommandId::explain,
            .name = "explain",
            .help = "Show which route takes a request, and why; sends nothing, and with -c needs no daemon",
            .describe = describe_explanation,
            .timeout = std::chrono::seconds(45),
            .offers_json = true},
    Command{.id = CommandId::certificates,
            .name = "certificates",
            .help = "List the certificates, or renew one",
            .describe = describe_certificates,
            .timeout = std::chrono::minutes(16),
            .offers_json = true},
    Command{.id = CommandId::cache,
            .name = "cache",
            .help = "Purge responses from the cache",
            .describe = describe_purge,
            .timeout = std::chrono::minutes(6)},
    Command{.id = CommandId::quit,
            .name = "quit",
            .help = "Let requests finish, then exit; returns once the daemon has gone",
            .ends_daemon = true},
    Command{.id = CommandId::stop,
            .name = "stop",
            .help = "Close every connection and exit; returns once the daemon has gone",
            .ends_daemon = true},
};

struct Request {
  const Command* command = nullptr;
  std::vector<std::string> operands;         // one for each of the command's
  SharedJson details = json::shared_null();  // a JobCommand, ExplainCommand, PurgeCommand or {renew: NAME}
  bool under_way = false;                    // daemon only: see Server::mark_under_way()
};

inline constexpr MessageLimits kRequestLimits{.bytes = 16 * kKiB, .descriptors = 0};
inline constexpr MessageLimits kReplyLimits{.bytes = 256 * kMiB, .descriptors = 0};

Message encode_request(const Request& request);
Result<Request> decode_request(const Message& message);
Message encode_reply(const Result<Json>& reply);
Result<Json> decode_reply(const Message& message);

}  // namespace proxyd::control
