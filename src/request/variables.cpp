#include "request/variables.h"

#include <array>
#include <ctime>

#include "core/base/encoding.h"
#include "protocol/http/credentials.h"
#include "request/request.h"
#include "request/route_report.h"

namespace proxyd::request {
namespace {

using config::Stage;
using Content = Variable::Content;
using Text = std::string_view;

constexpr bool kDiffersOnResend = true;
constexpr bool kSameOnResend = false;
constexpr CharSet kPrintable = CharSet::alphanumerics_and(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");

// Zero stands for a port or a status that is not known.
Text unless_zero(uint64_t value, const Request& request) {
  return value != 0 ? request.arena().copy(Digits(value).view()) : "";
}

// In seconds, to the millisecond.
Text seconds_text(std::optional<Duration> time, const Request& request) {
  if (!time) return {};
  const int64_t milliseconds = *time / std::chrono::milliseconds(1);
  return request.arena().join(
      {Digits(milliseconds / 1000).view(), ".", Digits(1000 + milliseconds % 1000).view().substr(1)});
}

Text local_time_text(const char* format, const Request& request) {
  constexpr size_t kRoom = 40;
  const time_t second = request.worker.loop.wall_time().time_since_epoch() / std::chrono::seconds(1);
  tm parts{};
  char* const text = request.arena().allocate(kRoom);
  return {text, strftime(text, kRoom, format, localtime_r(&second, &parts))};
}

// strftime() writes the zone without the colon that ISO 8601's extended form has.
Text get_time_iso8601(const Request& request, Text /*argument*/) {
  const Text text = local_time_text("%Y-%m-%dT%H:%M:%S%z", request);
  return request.arena().join({text.substr(0, text.size() - 2), ":", text.substr(text.size() - 2)});
}

Text get_args(const Request& request, Text /*argument*/) {
  Text target = request.target.forwarded;
  take_until(target, '?');
  return target;
}

// Returns the value of the first NAME=VALUE in a list.
std::optional<Text> find_pair(Text list, char separator, Text name) {
  while (!list.empty()) {
    Text pair = take_until(list, separator);
    if (pair.find('=') != kNowhere && equals_ignoring_case(trim(take_until(pair, '=')), name))
      return trim(pair);
  }
  return std::nullopt;
}

Text get_arg(const Request& request, Text name) {
  return find_pair(get_args(request, {}), '&', name).value_or("");
}

Text get_cookie(const Request& request, Text name) {
  for (const http::Field& field : request.head.fields) {
    if (field.id != http::FieldId::cookie) continue;
    if (const std::optional<Text> value = find_pair(field.value, ';', name)) return *value;
  }
  return {};
}

Text get_client_subject(const Request& request, Text /*argument*/) {
  const auto& certificate = request.connection.certificate;
  return certificate ? percent_encode(certificate->subject, kPrintable, request.arena()) : "";
}

Text get_ssl_protocol(const Request& request, Text /*argument*/) {
  if (!request.connection.is_tls) return {};
  return request.connection.tls_version == config::TlsVersion::v1_3 ? "TLSv1.3" : "TLSv1.2";
}

Text get_server_protocol(const Request& request, Text /*argument*/) {
  constexpr std::array<Text, 3> kNames{"HTTP/1.0", "HTTP/1.1", "HTTP/2.0"};
  return kNames[static_cast<size_t>(request.head.version)];
}

// A proxy that names the client in a field does not say its port.
Text get_remote_port(const Request& request, Text /*argument*/) {
  return request.client.address == request.connection.peer
             ? unless_zero(request.connection.peer_port, request)
             : "";
}

// Once any `auth` has admitted the request, a name that the client merely claims must not pass for the user.
Text get_remote_user(const Request& request, Text /*argument*/) {
  if (!request.auth.user.empty()) return request.auth.user;
  if (request.auth.answer != nullptr)
    return request.auth.answer->fields.joined("Remote-User", request.arena());
  const auto login = http::parse_basic_credentials(request.head.fields, request.arena());
  // A name with no password is an API key.
  return login && !login->password.empty() ? login->user : "";
}

// A traceparent is VERSION-TRACE-PARENT-FLAGS, and a trace of all zeros is invalid.
Text get_trace_id(const Request& request, Text /*argument*/) {
  Text rest = request.head.fields.joined("traceparent", request.arena());
  const auto take_hex = [&rest](size_t digits) {
    const Text part = take_until(rest, '-');
    return part.size() == digits && part.find_first_not_of(kLowerHexDigits) == kNowhere ? part : "";
  };
  const std::array<Text, 4> parts{take_hex(2), take_hex(32), take_hex(16), take_hex(2)};
  const bool is_valid = std::ranges::count(parts, "") == 0 && parts[1].find_first_not_of('0') != kNowhere;
  return is_valid ? parts[1] : "";
}

// Parsing has taken Content-Length out of the list of fields.
template <class Head>
Text field_of(const Head* head, Text name, const Request& request) {
  if (head == nullptr) return {};
  if (!equals_ignoring_case(name, "content-length")) return head->fields.joined(name, request.arena());
  const std::optional<uint64_t> length = head->framing.content_length;
  return length ? request.arena().copy(Digits(*length).view()) : "";
}

Text get_field(const Request& request, Text name) { return field_of(&request.head, name, request); }

Text time_at_backend(Duration BackendTrace::*time, const Request& request) {
  return request.backend.backend ? seconds_text(request.backend.*time, request) : "";
}

constexpr Variable of_response(Text name, Text (*get)(const Request&, Text),
                               Content content = Content::safe) {
  return {name, get, content, kDiffersOnResend, Stage::response};
}

constexpr auto kVariables = std::to_array<Variable>({
    // The target.
    {"host", [](const Request& request, Text) { return request.host; }},
    {"scheme", [](const Request& request, Text) { return request.client.scheme; }},
    {"request_uri", [](const Request& request, Text) { return request.sent_target; }, Content::target},
    {"uri", [](const Request& request, Text) { return request.target.path; }, Content::decoded_path},
    {"args", get_args, Content::query},
    {"query_string", get_args, Content::query},
    {"is_args", [](const Request& request, Text) { return Text(get_args(request, {}).empty() ? "" : "?"); }},
    {"arg_", get_arg, Content::query_value},
    {"request_method", [](const Request& request, Text) { return request.routed_head->method; }},
    {"request", [](const Request& request, Text) { return request.head.line; }, Content::decoded_path},
    {"server_protocol", get_server_protocol},

    // The client and its connection.
    {"remote_addr", [](const Request& request, Text) { return request.client.address_text; }, Content::safe,
     kDiffersOnResend},
    {"remote_port", get_remote_port, Content::safe, kDiffersOnResend},
    {"server_port",
     [](const Request& request, Text) { return unless_zero(request.connection.server_port, request); }},
    {"ssl_protocol", get_ssl_protocol},
    {"ssl_client_s_dn", get_client_subject, Content::free_text},

    // The request's fields.
    {"http_host", [](const Request& request, Text) { return request.head.authority; }},
    {"http_", get_field, Content::free_text, kDiffersOnResend},
    {"cookie_", get_cookie, Content::free_text, kDiffersOnResend},
    {"request_id", [](const Request& request, Text) { return request.client.request_id; }, Content::free_text,
     kDiffersOnResend},
    {"trace_id", get_trace_id, Content::safe, kDiffersOnResend},

    // The time.
    {"msec",
     [](const Request& request, Text) {
       return seconds_text(request.received_at.time_since_epoch(), request);
     },
     Content::safe, kDiffersOnResend},
    {"time_local",
     [](const Request& request, Text) { return local_time_text("%d/%b/%Y:%H:%M:%S %z", request); },
     Content::free_text, kDiffersOnResend},
    {"time_iso8601", get_time_iso8601, Content::free_text, kDiffersOnResend},

    // The route, and who it found the client to be.
    {"route", [](const Request& request, Text) { return request.route_name(); }},
    {"server_name", [](const Request& request, Text) { return request.server_name; }, Content::free_text},
    {"remote_user", get_remote_user, Content::free_text, kSameOnResend, Stage::authenticated},
    {"auth_", [](const Request& request, Text name) { return field_of(request.auth.answer, name, request); },
     Content::free_text, kSameOnResend, Stage::authenticated},

    // The response.
    of_response("status",
                [](const Request& request, Text) { return unless_zero(request.outcome.status, request); }),
    of_response("grpc_status",
                [](const Request& request, Text) {
                  const std::optional<uint8_t> status = request.outcome.grpc_status;
                  return status ? request.arena().copy(Digits(*status).view()) : "";
                }),
    of_response("cache_status", [](const Request& request, Text) { return request.cache.status_name(); }),
    of_response("cache_reason", [](const Request& request, Text) { return request.cache.reason_name(); }),
    of_response("body_bytes_sent",
                [](const Request& request, Text) {
                  return request.arena().copy(Digits(request.outcome.body_bytes_sent).view());
                }),
    of_response("request_time",
                [](const Request& request, Text) {
                  return seconds_text(request.worker.loop.now() - request.began, request);
                }),
    of_response(
        "sent_http_",
        [](const Request& request, Text name) { return field_of(request.response_head, name, request); },
        Content::free_text),
    of_response(
        "upstream_addr", [](const Request& request, Text) { return request.backend.server_name(); },
        Content::free_text),
    of_response("upstream_status",
                [](const Request& request, Text) { return unless_zero(request.backend.status, request); }),
    of_response("upstream_queue_time",
                [](const Request& request, Text) { return time_at_backend(&BackendTrace::queued, request); }),
    of_response(
        "upstream_connect_time",
        [](const Request& request, Text) { return seconds_text(request.backend.until_connected, request); }),
    of_response(
        "upstream_header_time",
        [](const Request& request, Text) { return seconds_text(request.backend.until_head, request); }),
    of_response(
        "upstream_response_time",
        [](const Request& request, Text) { return time_at_backend(&BackendTrace::at_backend, request); }),
    of_response(
        "upstream_http_",
        [](const Request& request, Text name) { return field_of(request.backend_head, name, request); },
        Content::free_text),
});

constexpr Variable kNumberedGroup{
    "", [](const Request& request, Text digit) { return request.groups.numbered[digit.front() - '1']; },
    Content::decoded_path};
constexpr Variable kNamedGroup{
    "", [](const Request& request, Text name) { return request.groups.named(name); }, Content::decoded_path};

}  // namespace

std::span<const Variable> variables() { return kVariables; }
const Variable& numbered_group_variable() { return kNumberedGroup; }
const Variable& named_group_variable() { return kNamedGroup; }

}  // namespace proxyd::request
