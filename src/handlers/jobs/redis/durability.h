#pragma once

#include <map>
#include <optional>

#include "core/ipc/job_sync_defect.h"
#include "handlers/jobs/redis/connection.h"

namespace proxyd::jobs::redis {

// What a server says of the ways in which it can lose a job. Its operator may change them at any time.
class Durability {
 public:
  // Asks the server, unless its last answer is younger than `age`.
  Result<> refresh(Connection& connection, Duration age);

  // None also if the server may not be asked.
  ipc::SyncDefect sync_defect() const;
  // Those about syncing are left out unless the queue `needs_sync`.
  std::vector<std::string> warnings(bool needs_sync) const;

 private:
  void take_info(std::string_view text);
  void take_config(std::span<const Value> pairs);
  bool may_be_first_file(std::string_view info) const;
  // Empty if the server would not say.
  std::string_view setting(std::string_view name) const;
  std::string sync_warning() const;

  std::map<std::string, std::string, std::less<>> settings_;  // by their names in redis.conf
  // From when the append-only file is seen to be off, until the rewrite that makes its first one has ended.
  // Empty until the first answer, when a rewrite that is under way has to be judged by its sizes.
  std::optional<bool> awaits_first_file_;
  Instant asked_at_;
  // A server logs each command that it refuses, so those are asked less often.
  Instant info_refused_until_;
  Instant config_refused_until_;
};

}  // namespace proxyd::jobs::redis
