#include "services/redis/sentinel.h"

#include <algorithm>
#include <array>

#include "config/address.h"
#include "core/base/text.h"

namespace proxyd::redis {
namespace {

constexpr Duration kSentinelTimeout = std::chrono::milliseconds(500);
constexpr ByteSize kMaxSentinelReply{64 * kKiB};
// A Sentinel that failed is left alone for this many times as long as the failure took.
constexpr int kPauseFactor = 20;
constexpr Duration kMaxPause = std::chrono::seconds(30);

std::optional<config::RedisEndpoint> parse_endpoint(std::string_view host, std::string_view port) {
  Result<std::string> name = config::parse_bare_host(host);
  const uint64_t number = parse_decimal(port).value_or(0);
  if (!name || number == 0 || number > UINT16_MAX) return std::nullopt;
  return config::RedisEndpoint{std::move(*name), static_cast<uint16_t>(number)};
}

Result<SentinelView> parse_view(const Value& address, const Value& details) {
  if (address.type == Value::Type::nil) return Error{"it knows no primary by this name"};
  if (address.text.starts_with("ERR unknown command")) return Error{"it is not a Sentinel"};
  if (address.is_error()) return Error{concat("it answered: ", without_arguments(address.text))};
  const std::optional<config::RedisEndpoint> primary =
      address.elements.size() == 2 ? parse_endpoint(address.elements[0].text, address.elements[1].text)
                                   : std::nullopt;
  if (!primary) return Error{"its answer is not an address"};
  const auto number = [&](std::string_view name) { return parse_decimal(details.field(name)).value_or(0); };
  // The details keep the old primary's address until the failover ends.
  return SentinelView{
      .primary = *primary,
      .is_being_replaced = details.field("flags").find("failover_in_progress") != kNowhere &&
                           parse_endpoint(details.field("ip"), details.field("port")) == primary,
      .epoch = number("config-epoch"),
      .replicas = number("num-slaves"),
      .other_sentinels = number("num-other-sentinels")};
}

}  // namespace

std::string address_of(const config::RedisEndpoint& endpoint) {
  return config::Address{.host = endpoint.host, .port = endpoint.port}.to_string();
}

Sentinel::Sentinel(config::RedisEndpoint endpoint, const config::RedisServer& server, TlsContext* tls,
                   Options options)
    : endpoint_(std::move(endpoint)), server_(&server), tls_(tls), options_(std::move(options)) {
  options_.timeout = std::min(options_.timeout, kSentinelTimeout);
  options_.max_reply = kMaxSentinelReply;
}

Result<SentinelView> Sentinel::ask() {
  const Instant start = std::chrono::steady_clock::now();
  if (start < failing_until_) return failure_;
  const bool was_connected = session_ != nullptr;
  Result<SentinelView> view = query();
  // The Sentinel may have restarted since the last query.
  if (!view && was_connected && view.error().code != ETIMEDOUT) {
    session_.reset();
    view = query();
  }
  if (view) return view;
  session_.reset();
  const Instant now = std::chrono::steady_clock::now();
  failing_until_ = now + std::min(kPauseFactor * (now - start), kMaxPause);
  failure_ = {concat("Sentinel ", address_of(endpoint_), ": ", view.error().message), view.error().code};
  return failure_;
}

Result<SentinelView> Sentinel::query() {
  if (const Result<> connected = session_ ? Result<>() : connect(); !connected) return connected.error();
  const std::array commands{Command{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", server_->primary_name},
                            Command{"SENTINEL", "MASTER", server_->primary_name}};
  const Result<std::vector<Value>> replies = session_->pipeline(commands);
  if (!replies) return replies.error();
  return parse_view(replies->front(), replies->back());
}

Result<> Sentinel::connect() {
  session_ = std::make_unique<Session>(options_);
  const Result<> connected = session_->connect(endpoint_, tls_);
  return connected ? log_in() : connected;
}

// Sentinels commonly have either no password or that of Redis, and one with none refuses AUTH.
Result<> Sentinel::log_in() {
  if (!server_->sentinel_password.empty())
    return session_->log_in(server_->sentinel_user, server_->sentinel_password);
  const Result<Value> pong = session_->execute({"PING"});
  if (!pong) return pong.error();
  if (!pong->text.starts_with("NOAUTH")) return {};
  constexpr std::string_view kCure = "add ?sentinel_password=PASSWORD to the URL";
  if (server_->password.empty()) return Error{concat("it needs a password: ", kCure), EACCES};
  Result<> logged_in = session_->log_in(server_->user, server_->password);
  if (logged_in || logged_in.error().code != EACCES) return logged_in;
  return Error{concat("it does not take the login of Redis: ", kCure), EACCES};
}

}  // namespace proxyd::redis
