#pragma once

#include "handlers/jobs/redis/client.h"

namespace proxyd::jobs::redis {

// Keeps a failover by Sentinels from losing a job that was accepted, as far as there is a replica to hold it.
class ReplicationCheck {
 public:
  // Waits a bounded time for a replica to acknowledge the connection's writes. It succeeds without one too,
  // unless the primary may be about to be replaced.
  Result<> confirm(Connection& connection);

  // Returns an empty string if a replica acknowledged the latest writes.
  std::string_view warning() const;

 private:
  Result<bool> is_worth_waiting(Connection& connection);

  bool lacks_copy_ = false;
  bool may_ask_role_ = true;
  // The primary's replication offset at the latest ROLE, and at the latest wait that timed out. There is no
  // further wait until a replica has reached the second.
  int64_t offset_ = 0;
  int64_t missed_offset_ = 0;
  Instant paused_until_;  // stands in for `missed_offset_` if ROLE is forbidden
};

}  // namespace proxyd::jobs::redis
