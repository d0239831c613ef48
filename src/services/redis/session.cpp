#include "services/redis/session.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace proxyd::redis {
namespace {

// The timeout for a reply grows by one second for every kBytesPerSecond sent.
constexpr size_t kBytesPerSecond = 16 * kMiB;
constexpr size_t kMaxMessageLength = 400;
constexpr size_t kReadSize = 16 * kKiB;

}  // namespace

// A server that does not know AUTH quotes its arguments, which include the password.
std::string_view without_arguments(std::string_view message) {
  return message.substr(0, std::min(message.find(", with args beginning with"), kMaxMessageLength));
}

Session::Session(const Options& options, Transport::Watch watch)
    : timeout_(options.timeout), transport_(options, std::move(watch)), parser_(options.max_reply) {}

Result<> Session::connect(const config::RedisEndpoint& endpoint, TlsContext* tls) {
  return transport_.connect(endpoint, tls);
}

Result<> Session::log_in(std::string_view user, std::string_view password) {
  const Result<Value> reply =
      execute(user.empty() ? Command{"AUTH", password} : Command{"AUTH", user, password});
  if (!reply) return reply.error();
  if (reply->is_error()) return Error{concat("cannot log in: ", without_arguments(reply->text)), EACCES};
  return {};
}

Result<std::vector<Value>> Session::pipeline(std::span<const Command> commands) {
  Duration timeout = timeout_;
  {
    const std::string bytes = serialize(commands);
    timeout += std::chrono::seconds(bytes.size() / kBytesPerSecond);
    if (const Result<> written = write(bytes); !written) return written.error();
  }
  std::vector<Value> values;
  while (values.size() < commands.size()) {
    Result<std::optional<Value>> reply = read_reply(std::chrono::steady_clock::now() + timeout, timeout);
    if (!reply) return reply.error();
    if (!*reply) return fail(timeout_error("no answer", timeout));
    values.push_back(std::move(**reply));
  }
  return values;
}

Result<Value> Session::execute(const Command& command) {
  Result<std::vector<Value>> values = pipeline({&command, 1});
  if (!values) return values.error();
  return std::move(values->front());
}

Result<> Session::send(const Command& command) { return write(serialize({&command, 1})); }

Result<std::optional<Value>> Session::receive(Duration wait) {
  return read_reply(std::chrono::steady_clock::now() + wait, std::nullopt);
}

Result<> Session::write(std::string_view bytes) {
  if (failure_) return *failure_;
  const Result<> written = transport_.write(bytes);
  return written ? written : fail(written.error());
}

Result<std::optional<Value>> Session::read_reply(Instant deadline, std::optional<Duration> extension) {
  if (failure_) return *failure_;
  std::array<char, kReadSize> buffer;
  for (;;) {
    Result<std::optional<Value>> reply = parser_.next();
    if (!reply) return fail(reply.error());
    has_replied_ = has_replied_ || reply->has_value();
    if (*reply) return reply;
    const Result<size_t> size = transport_.read(buffer, deadline);
    if (!size) return fail(size.error());
    if (*size == 0) return reply;
    parser_.feed({buffer.data(), *size});
    if (extension) deadline = std::chrono::steady_clock::now() + *extension;
  }
}

Error Session::fail(const Error& cause) {
  // With these codes it was this side that stopped waiting.
  const bool gave_up = cause.code == ETIMEDOUT || cause.code == ECANCELED || cause.code == ESTALE;
  const std::string_view hint = has_replied_ ? "" : transport_.early_failure_hint();
  failure_ = gave_up ? cause : Error{concat("the connection failed: ", cause.message, hint), cause.code};
  return *failure_;
}

}  // namespace proxyd::redis
