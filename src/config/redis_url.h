#pragma once

#include <string_view>

#include "config/redis.h"
#include "core/base/result.h"

namespace proxyd::config {

// Parses one of these, or the same with rediss for TLS:
//   redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]
//   redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],.../NAME[/DB][?sentinel_user=USER&sentinel_password=WORD]
// An error never repeats the text, which may hold a password.
Result<RedisServer> parse_redis_url(std::string_view url);

// Whether the text starts with one of those schemes and its ://.
bool has_redis_scheme(std::string_view text);

// A password may hold any character, so only this marks the end of a Sentinel URL's login, hosts and name.
inline constexpr std::string_view kStartOfSentinelQuery = "?sentinel_";

}  // namespace proxyd::config
