#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/redis.h"
#include "core/base/result.h"
#include "core/base/units.h"
#include "services/redis/interrupt.h"

struct redisContext;

namespace proxyd::redis {

// The server's reply to one command.
struct Value {
  enum class Type : uint8_t { nil, text, integer, array, error };

  Type type = Type::nil;
  std::string text;  // also holds an error's message
  int64_t integer = 0;
  std::vector<Value> elements;

  bool is_error() const { return type == Type::error; }
};

// One command's name and arguments.
class Command {
 public:
  Command() = default;
  Command(std::initializer_list<std::string_view> words) : words_(words) {}

  // `word` must outlive the command.
  void add(std::string_view word) { words_.push_back(word); }
  void add_number(uint64_t number);
  std::span<const std::string_view> words() const { return words_; }

 private:
  std::vector<std::string_view> words_;
  std::vector<std::unique_ptr<std::string>> numbers_;  // storage for views in `words_`
};

struct Options {
  // Bounds each connect, handshake and wait for progress.
  Duration timeout = std::chrono::seconds(5);
  std::shared_ptr<Interrupt> interrupt = nullptr;
};

// A blocking connection that has authenticated and selected its database. The process must ignore SIGPIPE.
class Connection {
 public:
  static Result<Connection> open(const config::RedisServer& server, const Options& options = {});

  // Sends all commands in one round trip. An error reply from the server is returned as a Value. After any
  // other error the connection is unusable.
  Result<std::vector<Value>> pipeline(std::span<const Command> commands);
  Result<Value> execute(const Command& command);

  // Sends a command, such as SUBSCRIBE, whose replies are taken with receive().
  Result<> send(const Command& command);
  // Returns the next reply or Pub/Sub message, or nothing if none is complete within `wait`. The connection
  // then stays usable.
  Result<std::optional<Value>> receive(Duration wait);

  // Fails if the Sentinels now name another primary, and the caller should then open a new connection. It may
  // be called often, also while subscribed: it asks at most once a second, and never without Sentinels.
  Result<> check_primary();

  // Builds an error that names the server, and strips the password and control characters from `cause`.
  Error failure(std::string_view cause, int code = 0) const;

 private:
  struct Close {
    void operator()(redisContext* context) const;
  };

  explicit Connection(config::RedisServer server) : server_(std::move(server)) {}
  Result<> connect();
  Result<> log_in();
  Result<> expect_success(const Command& command, std::string_view what);
  Error io_error(int code, std::chrono::seconds timeout) const;

  config::RedisServer server_;
  std::unique_ptr<redisContext, Close> context_;
};

}  // namespace proxyd::redis
