#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/attachment.h"

namespace proxyd::config {

struct RedisEndpoint {
  std::string host;  // a name, or a literal without brackets
  uint16_t port = 0;
  bool operator==(const RedisEndpoint&) const = default;
};

// How to reach a Redis: at a fixed address, or wherever its Sentinels say that the primary is.
struct RedisServer {
  // Leaves out the credentials, so the result is safe to log.
  std::string to_string() const;
  bool operator==(const RedisServer&) const = default;

  // These two are empty if there are Sentinels.
  std::string host;
  uint16_t port = 0;
  uint32_t database = 0;
  std::string user;      // empty for the default user
  std::string password;  // empty for none
  bool tls = false;
  std::optional<Attachment> ca;    // none: the system's
  std::optional<Attachment> cert;  // the client's, with `key`
  std::optional<Attachment> key;
  std::vector<RedisEndpoint> sentinels;
  std::string primary_name;  // as the Sentinels know it
  std::string sentinel_user;
  std::string sentinel_password;
};

struct Fleet {
  std::optional<RedisServer> redis;  // none: this daemon shares nothing
  // These three are also in `redis`.
  std::optional<Attachment> redis_ca;
  std::optional<Attachment> redis_cert;
  std::optional<Attachment> redis_key;
};

}  // namespace proxyd::config
