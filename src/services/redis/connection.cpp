#include "services/redis/connection.h"

#include <hiredis/hiredis.h>

#include <algorithm>
#include <cerrno>

#include "core/base/encoding.h"
#include "core/base/text.h"
#include "core/os/fd.h"

namespace proxyd::redis {
namespace {

// The timeout for each read or write. It grows by one second for every kBytesPerSecond sent.
constexpr std::chrono::seconds kTimeout{5};
constexpr size_t kBytesPerSecond = 16 * kMiB;
constexpr size_t kMaxCauseLength = 400;

timeval as_timeval(std::chrono::seconds time) { return {.tv_sec = time.count(), .tv_usec = 0}; }

// NOLINTNEXTLINE(misc-no-recursion): hiredis refuses a reply that is nested more than seven deep.
Value value_of(const redisReply& reply) {
  Value value;
  if (reply.type == REDIS_REPLY_INTEGER) {
    value.type = Value::Type::integer;
    value.integer = reply.integer;
  } else if (reply.type == REDIS_REPLY_ARRAY) {
    value.type = Value::Type::array;
    for (const redisReply* element : std::span(reply.element, reply.elements))
      value.elements.push_back(value_of(*element));
  } else if (reply.type != REDIS_REPLY_NIL) {
    value.type = reply.type == REDIS_REPLY_ERROR ? Value::Type::error : Value::Type::text;
    value.text.assign(reply.str, reply.len);
  }
  return value;
}

bool append(redisContext& context, const Command& command) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view word : command.words()) {
    starts.push_back(word.empty() ? "" : word.data());
    sizes.push_back(word.size());
  }
  return redisAppendCommandArgv(&context, static_cast<int>(starts.size()), starts.data(), sizes.data()) ==
         REDIS_OK;
}

std::chrono::seconds timeout_for(std::span<const Command> commands) {
  size_t bytes = 0;
  for (const Command& command : commands) {
    for (const std::string_view word : command.words()) bytes += word.size();
  }
  return kTimeout + std::chrono::seconds(bytes / kBytesPerSecond);
}

}  // namespace

void Command::add_number(uint64_t number) {
  numbers_.push_back(std::make_unique<std::string>(concat(number)));
  add(*numbers_.back());
}

void Connection::Close::operator()(redisContext* context) const { redisFree(context); }

Result<Connection> Connection::open(const config::RedisServer& server, const Options& /*options*/) {
  Connection connection(server);
  if (Result<> connected = connection.connect(); !connected) return connected.error();
  if (Result<> logged_in = connection.log_in(); !logged_in) return logged_in.error();
  return connection;
}

Result<> Connection::connect() {
  context_.reset(redisConnectWithTimeout(server_.host.c_str(), server_.port, as_timeval(kTimeout)));
  if (!context_) return failure("cannot connect: out of memory", ENOMEM);
  if (context_->err != 0) return failure(concat("cannot connect: ", std::string_view(context_->errstr)));
  fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  return {};
}

Result<> Connection::log_in() {
  if (!server_.password.empty() || !server_.user.empty()) {
    Command auth{"AUTH"};
    if (!server_.user.empty()) auth.add(server_.user);
    auth.add(server_.password);
    if (Result<> accepted = expect_success(auth, "cannot log in"); !accepted) return accepted;
  }
  // A server that requires a login closes the connection on a long unauthenticated command, so a short
  // command goes first to get a clear error.
  if (server_.database == 0) return expect_success({"PING"}, "the server refuses commands");
  Command select{"SELECT"};
  select.add_number(server_.database);
  return expect_success(select, "cannot select the database");
}

Result<> Connection::expect_success(const Command& command, std::string_view what) {
  const Result<Value> value = execute(command);
  if (!value) return value.error();
  if (value->is_error()) return failure(concat(what, ": ", value->text));
  return {};
}

Result<std::vector<Value>> Connection::pipeline(std::span<const Command> commands) {
  const std::chrono::seconds timeout = timeout_for(commands);
  if (context_->err != 0 || redisSetTimeout(context_.get(), as_timeval(timeout)) != REDIS_OK)
    return io_error(0, timeout);
  for (const Command& command : commands) {
    if (!append(*context_, command)) return io_error(0, timeout);
  }
  std::vector<Value> values;
  while (values.size() < commands.size()) {
    void* reply = nullptr;
    if (redisGetReply(context_.get(), &reply) != REDIS_OK) return io_error(errno, timeout);
    const std::unique_ptr<void, void (*)(void*)> owner(reply, freeReplyObject);
    values.push_back(value_of(*static_cast<const redisReply*>(reply)));
  }
  return values;
}

Result<Value> Connection::execute(const Command& command) {
  Result<std::vector<Value>> values = pipeline({&command, 1});
  if (!values) return values.error();
  return std::move(values->front());
}

Error Connection::io_error(int code, std::chrono::seconds timeout) const {
  if (context_->err == REDIS_ERR_IO && code == EAGAIN)
    return failure(concat("no answer in ", timeout.count(), " s"), ETIMEDOUT);
  return failure(concat("the connection failed: ", std::string_view(context_->errstr)));
}

Error Connection::failure(std::string_view cause, int code) const {
  // A server that does not know AUTH quotes its arguments, which include the password.
  cause = cause.substr(0, std::min(cause.find(", with args beginning with"), kMaxCauseLength));
  return {concat(server_.to_string(), ": ", printable_ascii(cause)), code};
}

}  // namespace proxyd::redis
