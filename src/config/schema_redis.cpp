// The rows that name a Redis, and their checks. See schema.cpp.
#include "config/schema_redis.h"

#include "config/redis_url.h"
#include "config/schema.h"
#include "config/tls_rules.h"
#include "core/base/text.h"

namespace proxyd::config {

Type<std::optional<RedisServer>> redis_url_or(std::string_view word) {
  const std::string words = concat("a [Redis URL](redis.md#urls), or `", word, '`');
  return {{words}, [word](Binder& binder, const Node& node, std::optional<RedisServer>& redis) {
            if (!binder.expect_scalar(node, concat("a Redis URL, or `", word, '`'))) return;
            if (word == "off" ? is_off(node) : is_word(node, word)) return;
            const std::string_view url = trim(node.text);
            const Result<RedisServer> server = parse_redis_url(url);
            if (server) {
              redis = *server;
              return;
            }
            const std::string other = has_redis_scheme(url) ? "" : concat("is not `", word, "`, and ");
            binder.mistake(node.at, concat("the value ", other, server.error().message));
          }};
}

void apply_redis_tls(Binder& binder, const Node& node, std::string_view url_key, const BackendTls& files,
                     std::optional<RedisServer>& redis) {
  const auto refuse = [&](std::string_view key, std::string_view why) {
    binder.mistake(node.find(key)->at, concat('`', key, "` ", why));
  };
  if (!redis || !redis->tls) {
    // A URL that was refused has its own mistake.
    const Node* url = node.find(url_key);
    if (!redis && url != nullptr && url->text.find("://") != kNowhere) return;
    const std::string why = concat("needs TLS: start `", url_key, "` with rediss:// or rediss+sentinel://");
    if (files.ca) refuse("redis_ca", why);
    if (files.cert) refuse("redis_cert", why);
    if (files.key) refuse("redis_key", why);
    return;
  }
  if (files.cert && files.key) {
    check_certificate(binder, node, {*files.cert, *files.key}, {"redis_cert", "redis_key"});
  } else if (files.cert) {
    refuse("redis_cert", "needs `redis_key`, which may name the same file");
  } else if (files.key) {
    refuse("redis_key", "needs `redis_cert`, which may name the same file");
  }
  redis->ca = files.ca;
  redis->cert = files.cert;
  redis->key = files.key;
}

Type<Fleet> fleet() {
  const Type<Fleet> type = section<Fleet>(
      {
          {"redis", &Fleet::redis, redis_url_or("off"), Default::unset("none"),
           "Every daemon that names this Redis and database shares its rates, automatic certificates and "
           "cache purges."},
          {"redis_ca", &Fleet::redis_ca, authorities(), Default::unset("the system's"), kRedisCaHelp},
          {"redis_cert", &Fleet::redis_cert, optional(attachment()), Default::unset("none"), kRedisCertHelp},
          {"redis_key", &Fleet::redis_key, optional(attachment()), Default::unset("none"), kRedisKeyHelp},
      },
      "redis");
  return with_redis_tls(type, "redis");
}

}  // namespace proxyd::config
