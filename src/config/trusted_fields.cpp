#include "config/trusted_fields.h"

#include "protocol/http/fields.h"

namespace proxyd::config {
namespace {

using http::FieldId;

Result<std::string> parse_trusted_field(std::string_view name, std::string_view /*folder*/) {
  if (name.find('*') != std::string_view::npos) return Error{"cannot have *: name each field"};
  if (name.empty() || !http::kTokenChars.contains_all(name)) return Error{"is not a header's name"};
  switch (http::identify(name)) {
    case FieldId::forwarded:
    case FieldId::client_ip:
    case FieldId::remote_user:
    case FieldId::x_forwarded_for:
    case FieldId::x_forwarded_host:
    case FieldId::x_forwarded_proto:
    case FieldId::x_forwarded_other:
    case FieldId::x_request_id: return std::string(name);
    case FieldId::x_real_ip:
      return Error{"is always written by proxyd, from X-Forwarded-For or `real_ip_header`"};
    case FieldId::server_variable:
    case FieldId::disguised:
      return Error{"is dropped whoever sends it, if spelt so; a route can set it in `request_headers`"};
    default:
      return Error{
          "needs no trust: only Forwarded, X-Forwarded-*, X-Request-Id, Client-IP and Remote-User can be "
          "listed; for the client's address, use `real_ip_header`"};
  }
}

Result<std::string> parse_real_ip_header(std::string_view name, std::string_view /*folder*/) {
  name = trim(name);
  if (name.empty() || !http::kTokenChars.contains_all(name)) return Error{"is not a header's name"};
  if (http::names_look_alike(name, "proxy_protocol"))
    return Error{"is not a header: set `proxy_protocol: true` on the listener"};
  switch (http::identify(name)) {
    case FieldId::other:
    case FieldId::client_ip:
    case FieldId::x_forwarded_for:
    case FieldId::x_forwarded_other:
    case FieldId::x_real_ip: return std::string(name);
    case FieldId::disguised: return Error{"is dropped whoever sends it: spell it with hyphens"};
    default: return Error{"is not a header that holds plain addresses, as X-Real-IP and CF-Connecting-IP do"};
  }
}

}  // namespace

Type<std::string> trusted_field() { return scalar<std::string>("a header's name", parse_trusted_field); }

Type<std::string> real_ip_header() { return scalar<std::string>("a header's name", parse_real_ip_header); }

void check_real_ip_header(Binder& binder, const Node& node, const Clients& clients) {
  if (!clients.real_ip_header || !clients.trusted_proxies.empty()) return;
  binder.warn(node.find("real_ip_header")->at,
              "`real_ip_header` is believed from no one, because `trusted_proxies` is empty");
}

}  // namespace proxyd::config
