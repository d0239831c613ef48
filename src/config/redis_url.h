#pragma once

#include <string_view>

#include "config/redis.h"
#include "core/base/result.h"

namespace proxyd::config {

// Parses redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]. An error never repeats the text, which may hold a
// password.
Result<RedisServer> parse_redis_url(std::string_view url);

}  // namespace proxyd::config
