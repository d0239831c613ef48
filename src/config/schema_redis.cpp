// The rows that name a Redis, and their checks. See schema.cpp.
#include "config/redis_url.h"
#include "config/schema.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

Type<std::optional<RedisServer>> fleet_redis() {
  constexpr std::string_view kWords = "a Redis URL, or `off`";
  return {{std::string(kWords)},
          [kWords](Binder& binder, const Node& node, std::optional<RedisServer>& redis) {
            if (!binder.expect_scalar(node, kWords) || is_off(node)) return;
            const Result<RedisServer> server = parse_redis_url(trim(node.text));
            if (!server) return binder.mistake(node.at, concat("the value ", server.error().message));
            redis = *server;
          }};
}

}  // namespace

Type<Fleet> fleet() {
  return section<Fleet>(
      {
          {"redis", &Fleet::redis, fleet_redis(), Default::unset("none"),
           "Every daemon that names this Redis and database shares its rates, automatic certificates and "
           "cache purges."},
      },
      "redis");
}

}  // namespace proxyd::config
