#pragma once

#include "services/redis/sentinel.h"

namespace proxyd::redis {

// Finds a primary through its Sentinels, and notices when they replace it.
class PrimaryFinder : Pinned {
 public:
  // Connects to a server, and fails unless it is a primary.
  using Attempt = std::function<Result<>(const config::RedisEndpoint&)>;

  // `server` and `tls` must outlive this object.
  PrimaryFinder(const config::RedisServer& server, TlsContext* tls, const Options& options);

  // Asks the Sentinels in turn, until `attempt` succeeds with the address that one of them gives.
  Result<> find(const Attempt& attempt);
  // The address of the latest attempt.
  const config::RedisEndpoint& primary() const { return view_.primary; }

  // These two implement Connection::check_primary() and Connection::confirm_primary().
  Result<> check();
  Result<> confirm(uint64_t copies);

 private:
  // Returns the Sentinels, starting with the one that was last of use.
  std::vector<Sentinel*> in_order();

  std::vector<Sentinel> sentinels_;
  SentinelView view_;  // the latest that names the primary in use
  Instant checked_at_;
};

}  // namespace proxyd::redis
