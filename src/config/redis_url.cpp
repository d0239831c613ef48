#include "config/redis_url.h"

#include <algorithm>
#include <array>

#include "config/address.h"
#include "core/base/text.h"
#include "protocol/http/target.h"

namespace proxyd::config {
namespace {

struct RedisScheme {
  std::string_view prefix;
  bool tls = false;
  bool has_sentinels = false;
};

constexpr std::array kRedisSchemes{
    RedisScheme{"redis://", false, false}, RedisScheme{"rediss://", true, false},
    RedisScheme{"redis+sentinel://", false, true}, RedisScheme{"rediss+sentinel://", true, true}};
constexpr uint16_t kRedisPort = 6379;
constexpr uint16_t kSentinelPort = 26379;
constexpr size_t kMostSentinels = 16;
constexpr std::string_view kUnknownQuery = "may have only sentinel_user and sentinel_password in its query";

const RedisScheme* find_redis_scheme(std::string_view url) {
  const auto* found = std::ranges::find_if(kRedisSchemes, [&](const RedisScheme& scheme) {
    return starts_with_ignoring_case(url, scheme.prefix);
  });
  return found != kRedisSchemes.end() ? found : nullptr;
}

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

Result<> read_sentinel_query(std::string_view query, RedisServer& server) {
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    const std::string_view name = take_until(value, '=');
    if (name != "sentinel_user" && name != "sentinel_password")
      return Error{concat(kUnknownQuery, "; write & in a password as %26")};
    std::string& field = name == "sentinel_user" ? server.sentinel_user : server.sentinel_password;
    if (!field.empty()) return Error{concat("has ", name, " twice")};
    field = decode(value);
  }
  if (!server.sentinel_user.empty() && server.sentinel_password.empty())
    return Error{"has sentinel_user, which needs sentinel_password"};
  return {};
}

Result<RedisEndpoint> parse_endpoint(std::string_view text, uint16_t default_port) {
  const bool has_port = text.find(':') != kNowhere && !text.ends_with(']');
  if (text.empty() || text.starts_with(':')) return Error{"has no host"};
  const Result<Address> address =
      parse_server_address(has_port ? std::string(text) : concat(text, ':', default_port), "/");
  if (!address) return address.error();
  if (address->is_unix()) return Error{"has no valid host name"};
  return RedisEndpoint{address->host, address->port};
}

Result<> read_address(std::string_view text, RedisServer& server) {
  if (text.find(',') != kNowhere) return Error{"has several hosts, which only redis+sentinel:// takes"};
  const Result<RedisEndpoint> endpoint = parse_endpoint(text, kRedisPort);
  if (!endpoint) return endpoint.error();
  server.host = endpoint->host;
  server.port = endpoint->port;
  return {};
}

Result<> read_sentinels(std::string_view list, std::string_view name, RedisServer& server) {
  if (list.empty() || list.ends_with(',')) return Error{"has no host"};
  while (!list.empty()) {
    const Result<RedisEndpoint> endpoint = parse_endpoint(trim(take_until(list, ',')), kSentinelPort);
    if (!endpoint) return endpoint.error();
    if (std::ranges::find(server.sentinels, *endpoint) == server.sentinels.end())
      server.sentinels.push_back(*endpoint);
    if (server.sentinels.size() > kMostSentinels)
      return Error{concat("has more than ", kMostSentinels, " Sentinels")};
  }
  if (name.empty()) return Error{"needs the primary's name after the Sentinels, such as /mymaster"};
  if (!CharSet::alphanumerics_and("-._:").contains_all(name))
    return Error{"has no valid name for the primary: use letters, digits, - . _ and :"};
  server.primary_name = name;
  return {};
}

}  // namespace

std::string RedisServer::to_string() const {
  const auto spell = [](const std::string& name, uint16_t number) {
    return Address{.host = name, .port = number}.to_string();
  };
  const std::string_view scheme = tls ? "rediss" : "redis";
  if (sentinels.empty()) return concat(scheme, "://", spell(host, port), '/', database);
  std::string list;
  for (const RedisEndpoint& sentinel : sentinels)
    list += concat(list.empty() ? "" : ",", spell(sentinel.host, sentinel.port));
  return concat(scheme, "+sentinel://", list, '/', primary_name, '/', database);
}

bool has_redis_scheme(std::string_view text) { return find_redis_scheme(text) != nullptr; }

Result<RedisServer> parse_redis_url(std::string_view url) {
  const RedisScheme* scheme = find_redis_scheme(url);
  if (scheme == nullptr)
    return Error{"does not start with redis://, rediss://, redis+sentinel:// or rediss+sentinel://"};
  url.remove_prefix(scheme->prefix.size());
  RedisServer server;
  server.tls = scheme->tls;
  if (const size_t query = url.find(kStartOfSentinelQuery); query != kNowhere) {
    if (!scheme->has_sentinels) return Error{"has a login for Sentinels, which only redis+sentinel:// takes"};
    if (const Result<> read = read_sentinel_query(url.substr(query + 1), server); !read) return read.error();
    url = url.substr(0, query);
  }
  if (const size_t at = url.rfind('@'); at != kNowhere) {
    read_credentials(url.substr(0, at), server);
    url.remove_prefix(at + 1);
  }
  if (url.find('?') != kNowhere)
    return Error{std::string(scheme->has_sentinels ? kUnknownQuery : "has a query, which it cannot take")};
  const std::string_view hosts = take_until(url, '/');
  const Result<> read = scheme->has_sentinels ? read_sentinels(hosts, take_until(url, '/'), server)
                                              : read_address(hosts, server);
  if (!read) return read.error();
  const std::optional<uint64_t> database = url.empty() ? 0 : parse_decimal(url);
  if (!database || *database > INT32_MAX) return Error{"must end with the number of a database, such as /0"};
  server.database = static_cast<uint32_t>(*database);
  return server;
}

}  // namespace proxyd::config
