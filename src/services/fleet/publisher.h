#pragma once

#include <deque>

#include "services/redis/connection.h"

namespace proxyd::fleet {

// Sends commands without waiting for their replies. So however far away Redis is, charges reach other daemons
// in small batches. A large one would look like an excess to them, or would be too old to count.
class Publisher {
 public:
  explicit Publisher(redis::Connection connection) : connection_(std::move(connection)) {}

  // Fails if Redis has refused an earlier command, or is late with its reply.
  Result<> send(const redis::Command& command);

 private:
  Result<> read_replies();

  redis::Connection connection_;
  std::deque<Instant> deadlines_;  // one for each reply that is due
};

}  // namespace proxyd::fleet
