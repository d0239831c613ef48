#include "services/redis/connection.h"

#include "core/base/encoding.h"
#include "core/base/text.h"
#include "services/redis/primary_finder.h"
#include "services/redis/session.h"

namespace proxyd::redis {
namespace {

Result<> expect_success(Session& session, const Command& command, std::string_view what) {
  const Result<Value> value = session.execute(command);
  if (!value) return value.error();
  if (value->is_error()) return Error{concat(what, ": ", without_arguments(value->text))};
  return {};
}

Result<> log_in_and_select(Session& session, const config::RedisServer& server) {
  if (!server.password.empty() || !server.user.empty()) {
    if (Result<> accepted = session.log_in(server.user, server.password); !accepted) return accepted;
  }
  // A server that requires a login closes the connection on a long unauthenticated command, so a short
  // command goes first to get a clear error.
  if (server.database == 0) return expect_success(session, {"PING"}, "the server refuses commands");
  return expect_success(session, {"SELECT", concat(server.database)}, "cannot select the database");
}

// HELLO gives the role as ROLE does, but no ACL can forbid it, and ROLE counts as @dangerous.
Result<> expect_primary(Session& session) {
  Result<Value> reply = session.execute({"ROLE"});
  const bool has_role = reply && !reply->elements.empty();
  if (reply && !has_role) reply = session.execute({"HELLO", "2"});
  if (!reply) return reply.error();
  if (reply->is_error()) return Error{concat("cannot read its role: ", without_arguments(reply->text))};
  if ((has_role ? std::string_view(reply->elements.front().text) : reply->field("role")) == "master")
    return {};
  return Error{"it is not a primary", ESTALE};
}

}  // namespace

// The members refer to each other, so they stay in place when a Connection moves.
struct Connection::State {
  State(config::RedisServer settings, Options limits)
      : server(std::move(settings)), options(std::move(limits)) {
    if (server.tls) tls = std::make_unique<TlsContext>(server);
    if (!server.sentinels.empty()) finder.emplace(server, tls.get(), options);
  }

  Result<> connect(const config::RedisEndpoint& endpoint) {
    session.emplace(options, finder ? [this] { return finder->check(); } : Transport::Watch());
    if (Result<> connected = session->connect(endpoint, tls.get()); !connected) return connected;
    if (Result<> ready = log_in_and_select(*session, server); !ready) return ready;
    return finder ? expect_primary(*session) : Result<>();
  }

  config::RedisServer server;
  Options options;
  std::unique_ptr<TlsContext> tls;      // null for plain TCP
  std::optional<PrimaryFinder> finder;  // set if there are Sentinels
  std::optional<Session> session;
};

Connection::Connection(std::unique_ptr<State> state) : state_(std::move(state)) {}
Connection::Connection(Connection&& other) noexcept = default;
Connection& Connection::operator=(Connection&& other) noexcept = default;
Connection::~Connection() = default;

Result<Connection> Connection::open(const config::RedisServer& server, const Options& options) {
  auto state = std::make_unique<State>(server, options);
  const Result<> connected = state->finder
                                 ? state->finder->find(std::bind_front(&State::connect, state.get()))
                                 : state->connect({server.host, server.port});
  if (connected) return Connection(std::move(state));
  return Error{concat(server.to_string(), ": ", printable_ascii(connected.error().message)),
               connected.error().code};
}

template <class T>
Result<T> Connection::named(Result<T> result) const {
  if (!result) return failure(result.error().message, result.error().code);
  return result;
}

Result<std::vector<Value>> Connection::pipeline(std::span<const Command> commands) {
  Result<std::vector<Value>> values = named(state_->session->pipeline(commands));
  if (!values) return values;
  for (const Value& value : *values) {
    if (value.is_error() && value.text.starts_with("READONLY"))
      return failure(concat("the server answered: ", value.text), ESTALE);
  }
  return values;
}

Result<Value> Connection::execute(const Command& command) {
  Result<std::vector<Value>> values = pipeline({&command, 1});
  if (!values) return values.error();
  return std::move(values->front());
}

Result<> Connection::send(const Command& command) { return named(state_->session->send(command)); }

Result<std::optional<Value>> Connection::receive(Duration wait) {
  return named(state_->session->receive(wait));
}

bool Connection::has_sentinels() const { return state_->finder.has_value(); }

Result<> Connection::check_primary() { return has_sentinels() ? named(state_->finder->check()) : Result<>(); }

Result<> Connection::confirm_primary(uint64_t copies) {
  return has_sentinels() ? named(state_->finder->confirm(copies)) : Result<>();
}

Error Connection::failure(std::string_view cause, int code) const {
  const std::string primary =
      has_sentinels() ? concat("primary ", address_of(state_->finder->primary()), ": ") : "";
  return {concat(state_->server.to_string(), ": ", primary, printable_ascii(without_arguments(cause))), code};
}

}  // namespace proxyd::redis
