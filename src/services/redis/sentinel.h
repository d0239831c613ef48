#pragma once

#include "services/redis/session.h"

namespace proxyd::redis {

// What one Sentinel knows about a primary. Only `primary` is set if its ACL forbids SENTINEL MASTER.
struct SentinelView {
  config::RedisEndpoint primary;
  bool is_being_replaced = false;  // this Sentinel leads a failover, and does not name the new primary yet
  uint64_t epoch = 0;              // rises with each failover
  uint64_t replicas = 0;           // including those that are down
  uint64_t other_sentinels = 0;
};

// The client of one Sentinel. It connects when it is first asked, and again after a failure.
class Sentinel {
 public:
  // `server` and `tls` must outlive this object.
  Sentinel(config::RedisEndpoint endpoint, const config::RedisServer& server, TlsContext* tls,
           Options options);

  const config::RedisEndpoint& endpoint() const { return endpoint_; }
  // After a failure, it fails at once for a while, so that a Sentinel that hangs takes little of the time.
  Result<SentinelView> ask();

 private:
  Result<> connect();
  Result<> log_in();
  Result<SentinelView> query();

  config::RedisEndpoint endpoint_;
  const config::RedisServer* server_;
  TlsContext* tls_;
  Options options_;
  std::unique_ptr<Session> session_;
  Error failure_;
  Instant failing_until_;
};

// Formats an endpoint as HOST:PORT.
std::string address_of(const config::RedisEndpoint& endpoint);

}  // namespace proxyd::redis
