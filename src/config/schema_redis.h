#pragma once

#include "config/types.h"

// What the sections that name a Redis have in common.
namespace proxyd::config {

// `word` stands for no Redis. It is `sqlite` or `off`.
Type<std::optional<RedisServer>> redis_url_or(std::string_view word);

// Checks the section's `redis_ca`, `redis_cert` and `redis_key`, and copies them into `redis`.
void apply_redis_tls(Binder& binder, const Node& node, std::string_view url_key, const BackendTls& files,
                     std::optional<RedisServer>& redis);

// Adds apply_redis_tls() to a section that has its URL under `url_key`.
template <class Struct>
Type<Struct> with_redis_tls(Type<Struct> type, std::string_view url_key) {
  return {type.shape, [type, url_key](Binder& binder, const Node& node, Struct& value) {
            type.read(binder, node, value);
            const BackendTls files{.ca = value.redis_ca, .cert = value.redis_cert, .key = value.redis_key};
            apply_redis_tls(binder, node, url_key, files, value.redis);
          }};
}

inline constexpr std::string_view kRedisCaHelp =
    "A PEM file of the CA certificates to trust for a Redis [with TLS](redis.md#tls).";
inline constexpr std::string_view kRedisCertHelp =
    "A PEM file with the client certificate that proxyd presents to Redis, followed by its chain.";
inline constexpr std::string_view kRedisKeyHelp =
    "A PEM file with the private key of `redis_cert`. Only the master process needs permission to read it.";

}  // namespace proxyd::config
