#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/redis.h"
#include "core/base/units.h"

namespace proxyd::config {

inline constexpr size_t kMostJobQueues = 256;
// A queue's name is part of a file name, a Redis key and a metric's label.
inline constexpr size_t kLongestJobQueueName = 64;
// Both stores hold a body as one value, and neither takes much more than this.
inline constexpr ByteSize kLargestJobBody{256 * kMiB};

struct StatusRange {
  uint16_t first = 0;
  uint16_t last = 0;

  bool contains(uint16_t status) const { return first <= status && status <= last; }
  bool operator==(const StatusRange&) const = default;
};

// One client address may use 1/kJobShares of a queue's `size` and `max_store`.
inline constexpr uint64_t kJobShares = 4;

struct JobQueue {
  std::string name;
  size_t backend = 0;                // index into Config::backends
  std::optional<RedisServer> redis;  // none: SQLite
  // These three are also in `redis`.
  std::optional<Attachment> redis_ca;
  std::optional<Attachment> redis_cert;
  std::optional<Attachment> redis_key;
  bool durable = false;
  uint32_t consumers = 0;
  Duration visibility_timeout{};
  Duration timeout{};
  uint32_t attempts = 0;  // kUnlimited when off
  Duration backoff{};
  Duration max_backoff{};
  uint32_t size = 0;  // kUnlimited when off
  ByteSize max_store;
  ByteSize max_body;
  ByteSize max_result;
  Duration keep{};                         // kForever when off
  std::optional<std::string> status_path;  // decoded, with no slash at its end
  uint32_t accept_status = 0;
  std::optional<std::string> idempotency_header;
  std::optional<std::vector<std::string>> idempotency_scope;  // field names; none: the built-in rule
  std::vector<StatusRange> success;                           // the answers that complete a job
};

}  // namespace proxyd::config
