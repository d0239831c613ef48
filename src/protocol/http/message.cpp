#include "protocol/http/message.h"

#include <algorithm>

namespace proxyd::http {
namespace {

bool is_type(std::string_view content_type, std::string_view wanted) {
  return starts_with_ignoring_case(content_type, wanted) &&
         trim(take_until(content_type, ';')).size() == wanted.size();
}

}  // namespace

bool RequestHead::is_idempotent() const {
  return method == "GET" || method == "HEAD" || method == "PUT" || method == "DELETE" ||
         method == "OPTIONS" || method == "TRACE";
}

bool ResponseHead::is_event_stream() const {
  return is_type(fields.value_of(FieldId::content_type), "text/event-stream");
}

bool is_preflight(const RequestHead& head) {
  return head.method == "OPTIONS" && head.fields.has("Origin") &&
         head.fields.has("Access-Control-Request-Method");
}

ResponseHead& ResponseHead::copy_to(Arena& arena) const {
  auto& copy = arena.make<ResponseHead>(arena);
  copy.status = status;
  copy.framing = framing;
  copy.fields.add_copies(fields);
  return copy;
}

bool ResponseHead::is_live() const {
  return is_event_stream() || is_type(fields.value_of(FieldId::content_type), "multipart/x-mixed-replace");
}

bool is_field_text(std::string_view text) { return std::ranges::none_of(text, is_nul_or_newline); }

Expectation parse_expectation(std::string_view list) {
  Expectation expectation = Expectation::none;
  for (std::string_view member; !(member = take_member(list)).empty();) {
    if (!equals_ignoring_case(member, "100-continue")) return Expectation::unknown;
    expectation = Expectation::continue_100;
  }
  return expectation;
}

bool status_allows_body(uint16_t status) { return status >= 200 && status != 204 && status != 304; }

std::string_view reason_phrase(uint16_t status) {
  switch (status) {
    case 100: return "Continue";
    case 200: return "OK";
    case 201: return "Created";
    case 202: return "Accepted";
    case 204: return "No Content";
    case 206: return "Partial Content";
    case 301: return "Moved Permanently";
    case 302: return "Found";
    case 303: return "See Other";
    case 304: return "Not Modified";
    case 307: return "Temporary Redirect";
    case 308: return "Permanent Redirect";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 409: return "Conflict";
    case 410: return "Gone";
    case 412: return "Precondition Failed";
    case 413: return "Content Too Large";
    case 414: return "URI Too Long";
    case 416: return "Range Not Satisfiable";
    case 417: return "Expectation Failed";
    case 421: return "Misdirected Request";
    case 422: return "Unprocessable Content";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 499: return "Client Closed Request";
    case 500: return "Internal Server Error";
    case 501: return "Not Implemented";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    case 505: return "HTTP Version Not Supported";
    default: return {};
  }
}

}  // namespace proxyd::http
