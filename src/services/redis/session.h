#pragma once

#include "services/redis/resp.h"
#include "services/redis/transport.h"

namespace proxyd::redis {

// Exchanges commands and replies with one server, which may be a Sentinel. An error reply is a Value. Any
// other error is final, and every later call returns it. Errors do not name the server.
class Session : Pinned {
 public:
  explicit Session(const Options& options, Transport::Watch watch = {});

  Result<> connect(const config::RedisEndpoint& endpoint, TlsContext* tls);
  // `user` is empty for the default user. A refusal has the code EACCES.
  Result<> log_in(std::string_view user, std::string_view password);

  Result<std::vector<Value>> pipeline(std::span<const Command> commands);
  Result<Value> execute(const Command& command);
  Result<> send(const Command& command);
  Result<std::optional<Value>> receive(Duration wait);

 private:
  Result<> write(std::string_view bytes);
  // With an `extension`, each arrival of bytes moves the deadline to that long from then.
  Result<std::optional<Value>> read_reply(Instant deadline, std::optional<Duration> extension);
  Error fail(const Error& cause);

  Duration timeout_;
  Transport transport_;
  ReplyParser parser_;
  bool has_replied_ = false;
  std::optional<Error> failure_;
};

// Returns the start of an error reply, without any arguments that the server quotes.
std::string_view without_arguments(std::string_view message);

}  // namespace proxyd::redis
