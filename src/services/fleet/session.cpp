#include "services/fleet/session.h"

#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "core/base/text.h"
#include "services/fleet/publisher.h"

namespace proxyd::fleet {
namespace {

constexpr Duration kPingInterval = std::chrono::milliseconds(500);
constexpr Duration kAbandonDelay = std::chrono::milliseconds(100);
// These two are sums of weight_of().
constexpr size_t kLargestInbox = 131072;
constexpr size_t kMostPerTurn = 1024;

size_t weight_of(const Message& message) { return message.charges.size() + 1; }

bool is_about_the_command(std::string_view error) {
  constexpr auto kCodes =
      std::to_array<std::string_view>({"OOM", "NOPERM", "NOREPLICAS", "WRONGTYPE", "ERR"});
  return std::ranges::find(kCodes, take_until(error, ' ')) != kCodes.end();
}

Instant clock_now() { return std::chrono::steady_clock::now(); }

}  // namespace

// What the session shares with its threads, which may outlive it.
struct Session::Shared : std::enable_shared_from_this<Shared> {
  struct Received {
    Message message;
    Instant at;
  };

  Shared(io::Loop& its_loop, config::RedisServer its_server, uint64_t id, Session& owner)
      : loop(its_loop), server(std::move(its_server)), daemon_id(id), session(&owner) {}

  Result<redis::Connection> open() const;
  Result<> listen();
  void accept(std::string_view bytes, Instant now);
  void post(void (Session::*method)());

  io::Loop& loop;
  const config::RedisServer server;
  // Pub/Sub pays no heed to the database, so the channel's name must.
  const std::string channel = concat("proxyd:fleet:", server.database);
  const uint64_t daemon_id;
  redis::Options options{.timeout = kTimeout};  // complete before any thread starts
  Session* session;                             // for the loop only; null once it has ended
  std::optional<redis::Connection> commands;    // for the thread for commands only
  std::optional<Publisher> publisher;           // for its own thread only
  std::atomic<bool> has_ended = false;

  std::mutex mutex;  // guards the two that follow
  std::deque<Received> inbox;
  size_t inbox_size = 0;
};

// Nothing can interrupt getaddrinfo(), and a worker that exits waits for its pools. So a connection is opened
// on a thread that can be left behind. Any other wait ends at once when the session does.
Result<redis::Connection> Session::Shared::open() const {
  std::packaged_task<Result<redis::Connection>()> task(
      [server = server, options = options] { return redis::Connection::open(server, options); });
  auto opened = task.get_future();
  std::thread(std::move(task)).detach();
  for (bool is_last_wait = false; !is_last_wait;) {
    is_last_wait = has_ended;
    if (opened.wait_for(kAbandonDelay) == std::future_status::ready) return opened.get();
  }
  return Error{"the session has ended", ECANCELED};
}

// Returns only on a failure. An answer to PING comes after every earlier message, so one that is late also
// shows that this process was stopped or has fallen behind. The stale messages then go with the connection.
Result<> Session::Shared::listen() {
  Result<redis::Connection> connection = open();
  if (!connection) return connection.error();
  if (Result<> sent = connection->send({"SUBSCRIBE", channel}); !sent) return sent;
  Instant ask_at = clock_now();
  for (bool has_asked = true;;) {
    const auto reply =
        connection->receive(std::max(ask_at + (has_asked ? kTimeout : Duration()) - clock_now(), Duration()));
    if (!reply) return reply.error();
    const Instant now = clock_now();
    if (now >= ask_at + kTimeout) return connection->failure("no answer in 1 s", ETIMEDOUT);
    if (*reply && (*reply)->is_error()) return connection->failure((*reply)->text);
    if (*reply && !(*reply)->elements.empty()) {
      const std::vector<redis::Value>& words = (*reply)->elements;
      if (words.front().text == "message") accept(words.back().text, now);
      if (words.front().text == "subscribe") post(&Session::open_senders);
      if (words.front().text != "message" && std::exchange(has_asked, false)) ask_at = now + kPingInterval;
    }
    if (has_asked || now < ask_at) continue;
    if (Result<> sent = connection->send({"PING"}); !sent) return sent;
    has_asked = true;
  }
}

void Session::Shared::accept(std::string_view bytes, Instant now) {
  std::optional<Message> message = Message::decode(bytes);
  if (!message || message->sender == daemon_id) return;
  const std::lock_guard lock(mutex);
  if (inbox_size >= kLargestInbox) return;
  inbox_size += weight_of(*message);
  inbox.push_back({std::move(*message), now});
  if (inbox.size() == 1) post(&Session::deliver);
}

void Session::Shared::post(void (Session::*method)()) {
  loop.post([self = shared_from_this(), method] {
    if (self->session != nullptr) (self->session->*method)();
  });
}

Session::Session(io::Loop& loop, Threads& threads, const config::RedisServer& server, uint64_t daemon_id,
                 Handler& handler)
    : loop_(loop),
      threads_(threads),
      handler_(handler),
      shared_(std::make_shared<Shared>(loop, server, daemon_id, *this)) {
  auto interrupt = redis::Interrupt::create();
  if (!interrupt) {
    fail(interrupt.error());
    return;
  }
  shared_->options.interrupt = std::move(*interrupt);
  subscribing_ = submit(
      threads_.subscriber, [shared = shared_] { return shared->listen(); }, [] {});
}

Session::~Session() {
  shared_->session = nullptr;
  shared_->has_ended = true;
  if (shared_->options.interrupt) shared_->options.interrupt->trigger();
}

// The empty message finds out now whether this user may publish.
void Session::open_senders() {
  const auto open_commands = [shared = shared_]() -> Result<> {
    Result<redis::Connection> connection = shared->open();
    if (!connection) return connection.error();
    shared->commands.emplace(std::move(*connection));
    return {};
  };
  const auto open_publisher = [shared = shared_, probe = announcing(Message::Kind::charges)]() -> Result<> {
    Result<redis::Connection> connection = shared->open();
    if (!connection) return connection.error();
    if (Result<> allowed = probe(*connection); !allowed) return allowed;
    shared->publisher.emplace(std::move(*connection));
    return {};
  };
  const auto on_opened = [this] {
    if (!opening_commands_ && !opening_publisher_ && !error_) handler_.on_joined();
  };
  opening_commands_ = submit(threads_.commands, open_commands, on_opened);
  opening_publisher_ = submit(threads_.publisher, open_publisher, on_opened);
}

io::Task Session::run(Work work, std::function<void()> done) {
  const auto use_connection = [shared = shared_, work = std::move(work)]() -> Result<> {
    if (!shared->commands) return Error{"the connection has failed"};
    Result<> result = work(*shared->commands);
    if (!result) shared->commands.reset();
    return result;
  };
  return submit(threads_.commands, use_connection, std::move(done));
}

io::Task Session::attempt(Work work, Outcome done) {
  const auto outcome = std::make_shared<Result<>>();
  const auto allow_refusal = [outcome, work = std::move(work)](redis::Connection& connection) {
    *outcome = work(connection);
    return !*outcome && outcome->error().code == kRefused ? Result<>() : *outcome;
  };
  return run(allow_refusal, [outcome, done = std::move(done)] { done(*outcome); });
}

io::Task Session::publish(std::vector<Message> messages, std::function<void()> done) {
  for (Message& message : messages) message.sender = shared_->daemon_id;
  const auto send = [shared = shared_, messages = std::move(messages)]() -> Result<> {
    if (messages.empty()) return shared->publisher->send({"PING"});
    for (const Message& message : messages) {
      if (Result<> sent = shared->publisher->send({"PUBLISH", shared->channel, message.encode()}); !sent)
        return sent;
    }
    return {};
  };
  return submit(threads_.publisher, send, std::move(done));
}

Session::Work Session::announcing(Message::Kind kind) const {
  const Message message{.kind = kind, .sender = shared_->daemon_id};
  return [shared = shared_, bytes = message.encode()](redis::Connection& connection) -> Result<> {
    const auto replies =
        execute_all(connection, std::array{redis::Command{"PUBLISH", shared->channel, bytes}});
    return replies ? Result<>() : replies.error();
  };
}

io::Task Session::submit(io::ThreadPool& pool, std::function<Result<>()> work, std::function<void()> done) {
  const auto result = std::make_shared<Result<>>(Error{"out of memory"});
  io::Task task = pool.submit([result, work = std::move(work)] { *result = work(); },
                              [this, result, done = std::move(done)](const std::exception_ptr& /*thrown*/) {
                                if (*result) return done();
                                fail(result->error());
                              });
  if (!task) fail(Error{"cannot start a thread"});
  return task;
}

// A turn takes a bounded part of the inbox, so that a flood of keys elsewhere cannot stall this worker's
// clients.
void Session::deliver() {
  for (size_t delivered = 0; delivered < kMostPerTurn;) {
    std::unique_lock lock(shared_->mutex);
    if (shared_->inbox.empty()) return;
    const Shared::Received received = std::move(shared_->inbox.front());
    shared_->inbox.pop_front();
    shared_->inbox_size -= weight_of(received.message);
    lock.unlock();
    delivered += weight_of(received.message);
    handler_.on_message(received.message, received.at);
  }
  loop_.defer(more_to_deliver_);
}

void Session::fail(Error error) {
  if (!error_) error_ = std::move(error);
  loop_.defer(failure_);
}

Result<std::vector<redis::Value>> execute_all(redis::Connection& connection,
                                              std::span<const redis::Command> commands) {
  Result<std::vector<redis::Value>> replies = connection.pipeline(commands);
  if (!replies) return replies;
  const auto refusal = std::ranges::find_if(*replies, &redis::Value::is_error);
  if (refusal == replies->end()) return replies;
  return connection.failure(refusal->text, is_about_the_command(refusal->text) ? kRefused : 0);
}

}  // namespace proxyd::fleet
