#include "frontend/explain/question.h"

#include <algorithm>

#include "config/wording.h"
#include "core/base/encoding.h"
#include "protocol/http/target.h"
#include "protocol/http1/request_parser.h"

namespace proxyd::frontend {
namespace {

// A browser would encode the rest.
constexpr CharSet kUrlCharacters = CharSet::alphanumerics_and("!\"$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
// From a range for documentation, so that it is neither private nor in any real list.
constexpr std::string_view kOutsider = "203.0.113.1";

struct TypedUrl {
  bool is_https = false;
  std::string_view authority;
  std::optional<uint64_t> port;
  std::string target;
};

// As with curl, the scheme may be left out. So may the host.
Result<TypedUrl> parse_typed_url(std::string_view text, Arena& arena) {
  TypedUrl url{.is_https =
                   starts_with_ignoring_case(text, "https://") || starts_with_ignoring_case(text, "wss://")};
  std::string_view rest = text.substr(0, text.find('#'));
  if (url.is_https || starts_with_ignoring_case(text, "http://") || starts_with_ignoring_case(text, "ws://"))
    rest.remove_prefix(rest.find("://") + 3);
  url.authority = rest.substr(0, rest.find_first_of("/?"));
  rest.remove_prefix(url.authority.size());
  if (text.starts_with('/')) url.authority = "localhost";
  if (!http::is_valid_authority(url.authority) || url.authority.ends_with(':'))
    return Error{concat(config::quote(text), " is not a URL such as https://example.com/page")};
  const size_t colon = url.authority.find(':', url.authority.rfind(']') + 1);
  if (colon != kNowhere) url.port = parse_decimal(url.authority.substr(colon + 1));
  url.target = concat(rest.starts_with('/') ? "" : "/", percent_encode(rest, kUrlCharacters, arena));
  return url;
}

// Behind a balancer or a port mapping, no listener need have the URL's port or its scheme.
Result<const config::Listener*> choose_listener(const config::Config& config, const TypedUrl& url,
                                                const std::string& name) {
  if (!name.empty()) {
    const auto named = std::ranges::find(config.listeners, name, &config::Listener::name);
    if (named == config.listeners.end())
      return Error{concat("no listener has the name ", config::quote(name))};
    return &*named;
  }
  const auto fit = [&url](const config::Listener& listener) {
    return std::pair(listener.address.port == url.port.value_or(url.is_https ? 443 : 80),
                     listener.tls.has_value() == url.is_https);
  };
  return &*std::ranges::max_element(config.listeners, {}, fit);
}

Result<os::IpAddress> choose_client(const std::string& from, std::string_view host) {
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const std::optional<os::IpAddress> server = os::IpAddress::parse(host);
  const bool is_local =
      host == "localhost" || host.ends_with(".localhost") || (server && server->is_loopback());
  const std::string_view usual = is_local ? "127.0.0.1" : kOutsider;
  const std::optional<os::IpAddress> client = os::IpAddress::parse(from.empty() ? usual : from);
  if (!client) return Error{concat("--from ", config::quote(from), " is not an IP address")};
  return *client;
}

Result<> parse_head(const control::ExplainCommand& command, const TypedUrl& url, const config::Config& config,
                    http::RequestHead& head) {
  if (!http::kTokenChars.contains_all(command.method))
    return Error{concat(config::quote(command.method), " is not a method")};
  std::string text =
      concat(command.method.empty() ? "GET" : command.method, ' ', url.target, " HTTP/1.1\r\n");
  bool has_host = false;
  for (const std::string& field : command.fields) {
    if (field.find(':') == kNowhere || !http::is_field_text(field))
      return Error{concat("-H ", config::quote(field), " is not a header such as \"Name: value\"")};
    has_host = has_host || starts_with_ignoring_case(field, "host:");
    text += concat(field, "\r\n");
  }
  if (!has_host) text += concat("Host: ", url.authority, "\r\n");
  Slice input = Slice::copy_of(text + "\r\n");
  http1::RequestParser parser;
  if (!parser.scan(input, config.clients.max_header.bytes)) return Error{"the request is incomplete"};
  if (const http::Fault* fault = parser.parse(input, head).fault)
    return Error{concat("proxyd would refuse this request with ", fault->status(),
                        " before routing it: ", fault->cause)};
  return {};
}

}  // namespace

Result<> pose_question(const control::ExplainCommand& command, const config::Config& config,
                       http::RequestHead& head, request::ClientInfo& connection) {
  const Result<TypedUrl> url = parse_typed_url(command.url, head.fields.arena());
  if (!url) return url.error();
  const Result<const config::Listener*> listener = choose_listener(config, *url, command.listener);
  if (!listener) return listener.error();
  const Result<os::IpAddress> client =
      choose_client(command.from, http::host_name(url->authority, head.fields.arena()));
  if (!client) return client.error();
  connection.peer = *client;
  connection.listener = std::make_shared<request::ListenerState>(request::ListenerState{**listener});
  connection.server_port = (*listener)->address.port;
  connection.is_tls = url->is_https;
  connection.tls_version = config::TlsVersion::v1_3;
  return parse_head(command, *url, config, head);
}

}  // namespace proxyd::frontend
