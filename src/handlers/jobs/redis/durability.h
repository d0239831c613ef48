#pragma once

#include <map>
#include <optional>

#include "core/ipc/job_sync_defect.h"
#include "handlers/jobs/redis/client.h"

namespace proxyd::jobs::redis {

// Tracks the Redis settings that could lose a job. The server's operator may change them at any time.
class DurabilityCheck {
 public:
  // Queries the server, unless the last query is younger than `age`.
  Result<> refresh(Connection& connection, Duration age);

  // Also returns SyncDefect::none if the server forbids the queries.
  ipc::SyncDefect sync_defect() const;
  // Warnings about syncing are included only if `needs_sync` is true.
  std::vector<std::string> warnings(bool needs_sync) const;

 private:
  void parse_info(std::string_view text);
  void parse_config(std::span<const Value> pairs);
  bool may_be_first_file(std::string_view info) const;
  // Returns an empty string if the server did not report the setting.
  std::string_view setting(std::string_view name) const;
  std::string sync_warning() const;

  std::map<std::string, std::string, std::less<>> settings_;  // by their names in redis.conf
  // True from when the append-only file is seen to be off until the rewrite that creates the first file ends.
  // Unset before the first reply, when a rewrite in progress must be judged by its sizes.
  std::optional<bool> awaits_first_file_;
  Instant asked_at_;
  // The server logs each command that it refuses, so a refused command is retried less often.
  Instant info_refused_until_;
  Instant config_refused_until_;
};

}  // namespace proxyd::jobs::redis
