#include "frontend/value_redactor.h"

#include <algorithm>

namespace proxyd::frontend {
namespace {

bool involves_ticket(const telemetry::Redactor& redactor, const request::Request& request) {
  if (!request.job_queue.empty()) return true;
  if (!redactor.knows_status_paths()) return false;
  const auto has_ticket = [&](std::string_view text) {
    return redactor.may_hold_ticket(text, request.arena());
  };
  const auto is_in = [&](const auto* head) {
    return head != nullptr && std::ranges::any_of(head->fields, has_ticket, &http::Field::value);
  };
  return has_ticket(request.head.line) || has_ticket(request.target.forwarded) || is_in(&request.head) ||
         is_in(request.response_head) || is_in(request.backend_head);
}

std::string_view login_in_location(const request::Request& request) {
  const http::ResponseHead* head =
      request.response_head != nullptr ? request.response_head : request.backend_head;
  return head != nullptr ? telemetry::userinfo_of(head->fields.joined("location", request.arena())) : "";
}

// These look like a job's ID, but are what ties a line to the other logs.
bool is_correlation_id(const request::Template::Part& part) {
  return part.variable != nullptr &&
         (part.variable->name == "request_id" || part.variable->name == "trace_id");
}

// Where each of ValueRedactor::logins_ comes from.
enum class LoginSource : uint8_t { request_line, authority, referer, location };

// A client chooses its own logins, so removing them from any other value would let it edit that value.
bool may_have_piece_of(const request::Template::Part& part, LoginSource source) {
  if (part.stage() == config::Stage::authenticated) return false;
  if (part.map || part.variable->name.empty()) return true;
  if (source == LoginSource::referer) return part.variable->name == "http_" && part.text == "referer";
  if (source == LoginSource::location)
    return part.variable->name.ends_with("_http_") && part.text == "location";
  return part.variable->name == "request" || part.variable->name == "http_host" ||
         part.variable->name == "request_uri" || part.variable->name == "uri";
}

}  // namespace

ValueRedactor::ValueRedactor(const telemetry::Redactor& redactor, const request::Request& request)
    : redactor_(redactor),
      request_(request),
      has_ticket_(involves_ticket(redactor, request)),
      logins_{telemetry::userinfo_of(request.head.line),
              request.head.authority.substr(0, request.head.authority.rfind('@') + 1),
              telemetry::userinfo_of(request.head.fields.value_of(http::FieldId::referer)),
              login_in_location(request)} {}

std::string_view ValueRedactor::value_of(const request::Template::Part& part) const {
  Arena& arena = request_.arena();
  std::string_view value =
      telemetry::without_any_userinfo(request::Template::raw_value(part, request_), arena);
  for (size_t source = 0; source < logins_.size(); ++source) {
    if (may_have_piece_of(part, static_cast<LoginSource>(source)))
      value = telemetry::without_text(value, logins_[source], arena);
  }
  const bool may_hold_id = has_ticket_ || redactor_.may_hold_ticket(value, arena);
  return may_hold_id && !is_correlation_id(part) ? telemetry::shorten_ids(value, arena) : value;
}

}  // namespace proxyd::frontend
