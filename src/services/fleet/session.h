#pragma once

#include <functional>
#include <memory>

#include "core/io/thread_pool.h"
#include "services/fleet/message.h"
#include "services/redis/connection.h"

namespace proxyd::fleet {

// One attempt to be in the fleet, until its first failure. It has a connection for commands, one that
// publishes to the fleet's channel, and one that is subscribed to it. Each is used only on its own thread,
// and all else happens on the loop.
class Session : Pinned {
 public:
  // A Redis that takes longer to answer counts as down.
  static constexpr Duration kTimeout = std::chrono::seconds(1);

  class Handler {
   public:
    // All connections work. Messages may arrive before this.
    virtual void on_joined() = 0;
    // Not called for the daemon's own messages.
    virtual void on_message(const Message& message, Instant received_at) = 0;
    // The handler must destroy the session.
    virtual void on_failed(const Error& error) = 0;

   protected:
    ~Handler() = default;
  };

  // These outlast sessions, so that ending a session never waits for a thread.
  struct Threads {
    explicit Threads(io::Loop& loop)
        : commands(loop, "fleet", {}),
          publisher(loop, "fleet-publisher", {}),
          subscriber(loop, "fleet-listener", {}) {}

    io::ThreadPool commands;
    io::ThreadPool publisher;
    io::ThreadPool subscriber;
  };

  using Work = std::function<Result<>(redis::Connection&)>;
  using Outcome = std::function<void(const Result<>&)>;

  Session(io::Loop& loop, Threads& threads, const config::RedisServer& server, uint64_t daemon_id,
          Handler& handler);
  ~Session();

  // Runs `work` on the thread for commands, after all earlier work. If it fails, so does the session, and
  // `done` is not called.
  [[nodiscard]] io::Task run(Work work, std::function<void()> done);
  // Like run(), for work that the session can do without. If Redis refuses a command, only `done` hears of
  // it.
  [[nodiscard]] io::Task attempt(Work work, Outcome done);
  // Publishes the messages as this daemon's. `done` is called once they are written, without waiting for
  // Redis. With none, this only checks the connection and keeps it from being idle.
  [[nodiscard]] io::Task publish(std::vector<Message> messages, std::function<void()> done);
  // Work that publishes a message with no charges, and waits for Redis to take it.
  Work announcing(Message::Kind kind) const;

 private:
  struct Shared;

  io::Task submit(io::ThreadPool& pool, std::function<Result<>()> work, std::function<void()> done);
  void open_senders();
  void deliver();
  void fail(Error error);
  void report_failure() { handler_.on_failed(Error(*error_)); }

  io::Loop& loop_;
  Threads& threads_;
  Handler& handler_;
  std::shared_ptr<Shared> shared_;
  io::Task subscribing_;
  io::Task opening_commands_;
  io::Task opening_publisher_;
  io::Deferred more_to_deliver_{Callback::to<&Session::deliver>(this)};
  std::optional<Error> error_;
  io::Deferred failure_{Callback::to<&Session::report_failure>(this)};
};

// Like Connection::pipeline(), but an error reply is an error too. Its code is kRefused unless the reply
// shows that Redis is of no use for anything, as while it loads its data.
inline constexpr int kRefused = ENOTSUP;
Result<std::vector<redis::Value>> execute_all(redis::Connection& connection,
                                              std::span<const redis::Command> commands);

}  // namespace proxyd::fleet
