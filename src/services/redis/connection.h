#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/redis.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "services/redis/options.h"
#include "services/redis/resp.h"

namespace proxyd::redis {

// A blocking connection that has authenticated and selected its database. With Sentinels, it leads to the
// server that was the primary when it was opened. The process must ignore SIGPIPE.
class Connection {
 public:
  static Result<Connection> open(const config::RedisServer& server, const Options& options = {});
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;
  ~Connection();

  // Sends all commands in one round trip. An error reply from the server is returned as a Value, except for
  // READONLY, which means that the primary is elsewhere. After an Error from any call, open a new connection.
  Result<std::vector<Value>> pipeline(std::span<const Command> commands);
  Result<Value> execute(const Command& command);

  // Sends a command, such as SUBSCRIBE, whose replies are taken with receive().
  Result<> send(const Command& command);
  // Returns the next reply or Pub/Sub message, or nothing if none is complete within `wait`. The connection
  // then stays usable.
  Result<std::optional<Value>> receive(Duration wait);

  bool has_sentinels() const;
  // Fails if the Sentinels now name another primary. It may be called often, also while subscribed: it asks
  // at most once a second, and never without Sentinels. A wait of over a second calls it too.
  Result<> check_primary();
  // Fails if a failover may already be dropping the writes so far, which `copies` replicas have acknowledged.
  // It asks every Sentinel, unless every replica has the writes.
  Result<> confirm_primary(uint64_t copies);

  // Builds an error that names the server, and strips the password and control characters from `cause`.
  Error failure(std::string_view cause, int code = 0) const;

 private:
  struct State;

  explicit Connection(std::unique_ptr<State> state);
  // Makes an error name the server.
  template <class T>
  Result<T> named(Result<T> result) const;

  std::unique_ptr<State> state_;
};

}  // namespace proxyd::redis
