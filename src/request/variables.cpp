#include "request/variables.h"

#include <array>

#include "core/base/encoding.h"
#include "request/request.h"

namespace proxyd::request {
namespace {

using Content = Variable::Content;
using Text = std::string_view;

constexpr bool kDiffersOnResend = true;
constexpr CharSet kPrintable = CharSet::alphanumerics_and(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");

Text number_text(uint64_t value, const Request& request) {
  return request.arena().copy(Digits(value).view());
}

Text get_args(const Request& request, Text /*argument*/) {
  Text target = request.target.forwarded;
  take_until(target, '?');
  return target;
}

Text get_server_port(const Request& request, Text /*argument*/) {
  return request.connection.server_port != 0 ? number_text(request.connection.server_port, request) : "";
}

// The time in seconds, to the millisecond.
Text get_msec(const Request& request, Text /*argument*/) {
  const int64_t milliseconds = request.received_at.time_since_epoch() / std::chrono::milliseconds(1);
  return request.arena().join(
      {Digits(milliseconds / 1000).view(), ".", Digits(1000 + milliseconds % 1000).view().substr(1)});
}

Text get_client_subject(const Request& request, Text /*argument*/) {
  const auto& certificate = request.connection.certificate;
  return certificate ? percent_encode(certificate->subject, kPrintable, request.arena()) : "";
}

// Parsing has taken Content-Length out of the list of fields.
Text get_field(const Request& request, Text name) {
  if (http::identify(name) != http::FieldId::content_length) return request.head.fields.joined(name);
  const std::optional<uint64_t> length = request.head.framing.content_length;
  return length ? number_text(*length, request) : "";
}

// A name is looked up in this order, so $http_host comes before the prefix.
constexpr auto kVariables = std::to_array<Variable>({
    {"host", [](const Request& request, Text) { return request.host; }},
    {"scheme", [](const Request& request, Text) { return request.client.scheme; }},
    {"remote_addr", [](const Request& request, Text) { return request.client.address_text; }, Content::safe,
     kDiffersOnResend},
    {"request_uri", [](const Request& request, Text) { return request.target.forwarded; }},
    {"uri", [](const Request& request, Text) { return request.target.path; }, Content::decoded_path},
    {"args", get_args},
    {"request_method", [](const Request& request, Text) { return request.head.method; }},
    {"server_port", get_server_port},
    {"msec", get_msec, Content::safe, kDiffersOnResend},
    {"request_id", [](const Request& request, Text) { return request.client.request_id; }, Content::free_text,
     kDiffersOnResend},
    {"ssl_client_s_dn", get_client_subject, Content::free_text},
    {"http_host", [](const Request& request, Text) { return request.head.authority; }},
    {"http_", get_field, Content::free_text, kDiffersOnResend},
});

constexpr Variable kCapture{
    "", [](const Request& request, Text digit) { return request.captures[digit.front() - '1']; },
    Content::decoded_path};

}  // namespace

std::span<const Variable> variables() { return kVariables; }
const Variable& capture_variable() { return kCapture; }

}  // namespace proxyd::request
