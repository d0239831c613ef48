#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"
#include "control/frame.h"

// What proxyctl can ask of a daemon. A connection carries one request and its reply.
namespace proxyd::control {

enum class CommandId : uint8_t { status, reload, quit, stop };

struct Command {
  CommandId id;
  std::string_view name;
  std::string_view help;
  // The result, for a person to read.
  std::string (*describe)(const Json& result) = nullptr;
  // How long proxyctl waits. The daemon bounds slow commands itself.
  Duration patience = kForever;
  bool offers_json = false;
  bool ends_daemon = false;
};

std::string describe_status(const Json& status);
std::string describe_reload(const Json& result);

inline constexpr std::array kCommands = {
    Command{.id = CommandId::status,
            .name = "status",
            .help = "Show the workers, listeners and backends",
            .describe = describe_status,
            .patience = std::chrono::seconds(45),
            .offers_json = true},
    Command{.id = CommandId::reload,
            .name = "reload",
            .help = "Apply the configuration again; returns once it is live on every worker, or has failed",
            .describe = describe_reload,
            .patience = std::chrono::minutes(5)},
    Command{.id = CommandId::quit,
            .name = "quit",
            .help = "Let requests finish, then exit; returns once the daemon has gone",
            .ends_daemon = true},
    Command{.id = CommandId::stop,
            .name = "stop",
            .help = "Close every connection and exit; returns once the daemon has gone",
            .ends_daemon = true},
};

inline constexpr MessageLimits kRequestLimits{.bytes = 16 * kKiB, .descriptors = 0};
inline constexpr MessageLimits kReplyLimits{.bytes = 256 * kMiB, .descriptors = 0};

Message encode_request(const Command& command);
Result<const Command*> decode_request(const Message& message);
Message encode_reply(const Result<Json>& reply);
Result<Json> decode_reply(const Message& message);

}  // namespace proxyd::control
