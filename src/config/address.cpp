#include "config/address.h"

#include <sys/un.h>

#include <algorithm>
#include <climits>

#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kUnixPrefix = "unix:";
constexpr size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;
constexpr size_t kLongestHostName = 253;
constexpr CharSet kHostCharacters = CharSet::alphanumerics_and("-._");

bool is_number(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

// IpAddress treats all zeros as a peer on a Unix socket.
std::string literal_of(const os::IpAddress& ip) { return ip.is_unix() ? "::" : ip.to_string(); }

// Normalises the host, so that equal addresses compare equal.
Result<std::string> parse_host(std::string_view host) {
  if (host.empty() || host == "*") return std::string();
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    const std::optional<os::IpAddress> ip = os::IpAddress::parse(host);
    if (!ip || host.find(':') == kNowhere) return Error{"has no valid IPv6 address in its brackets"};
    return literal_of(*ip);
  }
  if (host.find(':') != kNowhere) return Error{"has too many colons: write IPv6 as \"[::1]:80\""};
  if (!kHostCharacters.contains_all(host) || host.size() > kLongestHostName || host.starts_with('.') ||
      host.find("..") != kNowhere) {
    return Error{"has no valid host name"};
  }
  // The resolver would take 127.1 for 127.0.0.1, and 010 for 8.
  if (is_number(host.substr(host.rfind('.') + 1)) && !os::IpAddress::parse(host)) {
    return Error{"has no valid IPv4 address"};
  }
  return lowercase(host);
}

bool has_port(std::string_view text) { return text.find(':') != kNowhere && !text.ends_with(']'); }

Result<Address> parse_host_and_port(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (!has_port(text) && !is_number(text)) return Error{"has no port: write host:80, :80 or unix:/path"};
  Result<std::string> host = parse_host(colon == kNowhere ? "" : text.substr(0, colon));
  if (!host) return host.error();
  const uint64_t port = parse_decimal(text.substr(colon + 1)).value_or(0);
  if (port == 0 || port > UINT16_MAX) return Error{"has no valid port: a port is from 1 to 65535"};
  return Address{.host = std::move(*host), .port = static_cast<uint16_t>(port)};
}

Result<Address> parse_socket_address(std::string_view text, std::string_view folder) {
  if (text.starts_with('/') || text.starts_with("./"))
    return Error{"needs unix: before it to be a Unix socket"};
  if (!starts_with_ignoring_case(text, kUnixPrefix)) return parse_host_and_port(text);
  Result<std::string> path = parse_socket_path(text, folder);
  if (!path) return path.error();
  return Address{.path = std::move(*path)};
}

bool is_url(std::string_view text) {
  return text.find("://") != kNowhere && !starts_with_ignoring_case(text, kUnixPrefix);
}

Result<Address> parse_url(std::string_view url) {
  constexpr std::string_view kHttp = "http://";
  constexpr std::string_view kHttps = "https://";
  const bool tls = starts_with_ignoring_case(url, kHttps);
  if (!tls && !starts_with_ignoring_case(url, kHttp))
    return Error{"is a URL, but not an http:// or https:// one"};
  url.remove_prefix((tls ? kHttps : kHttp).size());
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  if (const std::string_view rest = url.substr(authority.size()); !rest.empty() && rest != "/") {
    return Error{"has a path or query, but requests keep their own: end the URL after the port"};
  }
  if (authority.find('@') != kNowhere) return Error{"has a user name, which a server's URL cannot take"};
  if (authority.empty()) return Error{"has no host"};
  const std::string_view default_port = tls ? ":443" : ":80";
  Result<Address> address = parse_host_and_port(concat(authority, has_port(authority) ? "" : default_port));
  if (address) address->tls = tls;
  return address;
}

}  // namespace

Result<Address> parse_listen_address(std::string_view text, std::string_view folder) {
  if (is_url(text)) return Error{"is a URL: a listener takes host:80, :80 or unix:/path"};
  return parse_socket_address(trim(text), folder);
}

Result<Address> parse_server_address(std::string_view text, std::string_view folder) {
  Result<Address> address = is_url(text) ? parse_url(trim(text)) : parse_socket_address(trim(text), folder);
  if (address && !address->is_unix() && address->host.empty()) address->host = "127.0.0.1";
  return address;
}

Result<std::string> parse_bare_host(std::string_view text) {
  if (const std::optional<os::IpAddress> ip = os::IpAddress::parse(text)) return literal_of(*ip);
  if (has_port(text)) return Error{"is more than a host: leave out any scheme and port"};
  if (text.empty() || text == "*") return Error{"has no valid host name"};
  return parse_host(text);
}

Result<std::string> parse_path(std::string_view text, std::string_view folder) {
  if (text.empty()) return Error{"has no path"};
  if (std::ranges::any_of(text, is_control)) return Error{"has a control character in its path"};
  if (text == "~" || text.starts_with("~/"))
    return Error{"starts with ~, which only a shell expands: use ${env:HOME}"};
  std::string path = absolute_path(text, folder);
  if (path.size() >= PATH_MAX)
    return Error{concat("is longer than the ", PATH_MAX - 1, " bytes a path may have")};
  return path;
}

Result<std::string> parse_socket_path(std::string_view text, std::string_view folder) {
  if (starts_with_ignoring_case(text, kUnixPrefix)) text.remove_prefix(kUnixPrefix.size());
  Result<std::string> path = parse_path(text, folder);
  if (path && path->size() > kLongestSocketPath) {
    return Error{concat("is too long for a Unix socket: the full path has ", path->size(),
                        " bytes, and the limit is ", kLongestSocketPath)};
  }
  return path;
}

std::string absolute_path(std::string_view path, std::string_view folder) {
  const std::string joined = concat(path.starts_with('/') ? "" : folder, '/', path);
  std::string tidy;
  for (std::string_view rest = joined; !rest.empty();) {
    const std::string_view segment = take_until(rest, '/');
    if (!segment.empty() && segment != ".") tidy.append("/").append(segment);
  }
  return tidy.empty() ? "/" : tidy;
}

}  // namespace proxyd::config
