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
    case FieldId::x_real_ip: return Error{"is always written by proxyd, from X-Forwarded-For"};
    case FieldId::server_variable:
    case FieldId::disguised:
      return Error{"is dropped whoever sends it, if spelt so; a route can set it in `request_headers`"};
    default:
      return Error{
          "needs no trust: only Forwarded, X-Forwarded-*, X-Request-Id, Client-IP and Remote-User can be "
          "listed"};
  }
}

}  // namespace

Type<std::string> trusted_field() { return scalar<std::string>("a header's name", parse_trusted_field); }

}  // namespace proxyd::config
