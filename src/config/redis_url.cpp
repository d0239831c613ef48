#include "config/redis_url.h"

#include "config/address.h"
#include "core/base/text.h"
#include "protocol/http/target.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kScheme = "redis://";

std::string decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) decoded += http::take_decoded(text);
  return decoded;
}

// As for redis-cli, one word alone is a password.
void read_credentials(std::string_view text, RedisServer& server) {
  if (text.find(':') != kNowhere) server.user = decode(take_until(text, ':'));
  server.password = decode(text);
}

Result<> read_address(std::string_view text, RedisServer& server) {
  const bool has_port = text.find(':') != kNowhere && !text.ends_with(']');
  if (text.empty() || text.starts_with(':')) return Error{"has no host"};
  const Result<Address> address = parse_server_address(concat(text, has_port ? "" : ":6379"), "/");
  if (!address) return address.error();
  if (address->is_unix()) return Error{"has no valid host name"};
  server.host = address->host;
  server.port = address->port;
  return {};
}

}  // namespace

std::string RedisServer::to_string() const {
  return concat(kScheme, Address{.host = host, .port = port}.to_string(), '/', database);
}

Result<RedisServer> parse_redis_url(std::string_view url) {
  if (starts_with_ignoring_case(url, "rediss://"))
    return Error{"asks for TLS to Redis, which is not supported"};
  if (!starts_with_ignoring_case(url, kScheme)) return Error{"is neither `sqlite` nor redis://host:port/db"};
  url.remove_prefix(kScheme.size());
  RedisServer server;
  if (const size_t at = url.rfind('@'); at != kNowhere) {
    read_credentials(url.substr(0, at), server);
    url.remove_prefix(at + 1);
  }
  if (const Result<> read = read_address(take_until(url, '/'), server); !read) return read.error();
  const std::optional<uint64_t> database = url.empty() ? 0 : parse_decimal(url);
  if (!database || *database > INT32_MAX) return Error{"must end with the number of a database, such as /0"};
  server.database = static_cast<uint32_t>(*database);
  return server;
}

}  // namespace proxyd::config
