#include "protocol/http/grpc.h"

#include <algorithm>
#include <array>

namespace proxyd::grpc {
namespace {

using namespace std::chrono_literals;
using http::FaultKind;

constexpr std::string_view kType = "application/grpc";
constexpr std::string_view kStatusField = "grpc-status";
constexpr uint64_t kLargestTimeoutValue = 99'999'999;
constexpr size_t kMessagePrefixSize = 5;

struct TimeoutUnit {
  char letter;
  Duration length;
};
constexpr auto kTimeoutUnits =
    std::to_array<TimeoutUnit>({{'n', 1ns}, {'u', 1us}, {'m', 1ms}, {'S', 1s}, {'M', 1min}, {'H', 1h}});

enum class Status : uint8_t {
  cancelled = 1,
  unknown = 2,
  deadline_exceeded = 4,
  permission_denied = 7,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  unauthenticated = 16,
};

Status status_for(uint16_t http_status) {
  switch (http_status) {
    case 400:
    case 500: return Status::internal;
    case 401: return Status::unauthenticated;
    case 403: return Status::permission_denied;
    case 404:
    case 405:
    case 501: return Status::unimplemented;
    case 413:
    case 414:
    case 429:
    case 431: return Status::resource_exhausted;
    case 408:
    case 502:
    case 503:
    case 504: return Status::unavailable;
    default: return Status::unknown;
  }
}

Status status_for(const http::Fault& fault) {
  switch (fault.kind) {
    case FaultKind::stream_cancelled: return Status::cancelled;
    case FaultKind::deadline_exceeded: return Status::deadline_exceeded;
    case FaultKind::stream_reset: return Status::internal;
    default: return status_for(fault.status());
  }
}

// The parts are proxyd's own words, which need no percent-encoding.
void add_fields(http::Fields& fields, Status status, uint16_t http_status, std::string_view cause) {
  Arena& arena = fields.arena();
  fields.add(kStatusField, arena.copy(Digits(static_cast<int>(status)).view()));
  fields.add("grpc-message", arena.join({"proxyd: ", Digits(http_status).view(), " ", cause}));
}

// Takes one of Protocol Buffers' variable-length integers.
std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string with_prefix(std::string_view message) {
  std::string framed(kMessagePrefixSize, '\0');
  for (size_t index = 1; index < kMessagePrefixSize; ++index)
    framed[index] = static_cast<char>(message.size() >> (8 * (kMessagePrefixSize - 1 - index)));
  return framed.append(message);
}

}  // namespace

bool has_grpc_type(const http::Fields& fields) {
  const std::string_view type = fields.value_of(http::FieldId::content_type);
  return starts_with_ignoring_case(type, kType) &&
         (type.size() == kType.size() || type[kType.size()] == '+' || type[kType.size()] == ';');
}

bool is_bad_binary_field(const http::Field& field) {
  constexpr std::string_view kSuffix = "-bin";
  constexpr CharSet kBase64 = CharSet::alphanumerics_and("+/");
  const std::string_view name = field.name;
  if (name.size() < kSuffix.size() ||
      !equals_ignoring_case(name.substr(name.size() - kSuffix.size()), kSuffix))
    return false;
  const std::string_view digits = field.value.substr(0, kBase64.span(field.value));
  const std::string_view padding = field.value.substr(digits.size());
  // The bits that are left over in the last digit must be zeros.
  switch (digits.size() % 4) {
    case 0: return !padding.empty();
    case 2:
      return std::string_view("AQgw").find(digits.back()) == kNowhere ||
             (!padding.empty() && padding != "==");
    case 3:
      return std::string_view("AEIMQUYcgkosw048").find(digits.back()) == kNowhere ||
             (!padding.empty() && padding != "=");
    default: return true;
  }
}

std::optional<Duration> parse_timeout(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto* const unit = std::ranges::find(kTimeoutUnits, text.back(), &TimeoutUnit::letter);
  const std::optional<uint64_t> count = parse_decimal(text.substr(0, text.size() - 1));
  if (unit == kTimeoutUnits.end() || !count || *count > static_cast<uint64_t>(kLongestTimeout / unit->length))
    return std::nullopt;
  return unit->length * static_cast<int64_t>(*count);
}

std::string_view format_timeout(Duration timeout, Arena& arena) {
  for (const TimeoutUnit& unit : kTimeoutUnits) {
    const auto count =
        static_cast<uint64_t>((std::max(timeout, Duration(1)) + unit.length - 1ns) / unit.length);
    if (count <= kLargestTimeoutValue) return arena.join({Digits(count).view(), {&unit.letter, 1}});
  }
  return {};
}

std::optional<uint8_t> status_in(const http::Fields& fields) {
  const http::Field* const field = std::ranges::find_if(
      fields, [](const http::Field& each) { return equals_ignoring_case(each.name, kStatusField); });
  const std::optional<uint64_t> status = field != fields.end() ? parse_decimal(field->value) : std::nullopt;
  return status && *status <= UINT8_MAX ? std::optional(static_cast<uint8_t>(*status)) : std::nullopt;
}

// As in an error page, a client is told the cause of its own faults only.
void add_status(http::Fields& trailers, const http::Fault& fault) {
  const bool is_clients = fault.is_clients() || fault.kind == FaultKind::deadline_exceeded;
  add_fields(trailers, status_for(fault), fault.status(), is_clients ? fault.cause : fault.proxy_status());
}

void make_trailers_only(http::ResponseHead& head, const http::Fault* fault) {
  head.fields.remove_if(
      [](const http::Field& field) { return starts_with_ignoring_case(field.name, "Content-"); });
  head.fields.add({"content-type", kType, http::FieldId::content_type});
  // A route's `response_headers` may have chosen the status.
  if (!status_in(head.fields)) {
    head.fields.remove(kStatusField);
    fault != nullptr ? add_status(head.fields, *fault)
                     : add_fields(head.fields, status_for(head.status), head.status, head.reason);
  }
  head.status = 200;
  head.framing = {};
}

std::string health_request(std::string_view service) {
  if (service.empty()) return with_prefix({});
  std::string message = "\x0a";  // field 1, which has a length
  size_t length = service.size();
  for (; length >= 0x80; length >>= 7) message += static_cast<char>(length | 0x80);
  message += static_cast<char>(length);
  return with_prefix(message.append(service));
}

// The status is field 1, and is left out when it is 0. Any other field is skipped.
std::optional<uint64_t> health_status_in(std::string_view body) {
  std::string_view message = body.substr(std::min(body.size(), kMessagePrefixSize));
  if (body != with_prefix(message)) return std::nullopt;
  uint64_t status = 0;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message).value_or(0);
    const uint64_t type = tag & 7U;  // 0 is a number, 2 has a length, and 1 and 5 have 8 and 4 bytes
    std::optional<uint64_t> value;
    if (type == 0 || type == 2) value = take_varint(message);
    if (type == 1 || type == 5) value = type == 1 ? 8 : 4;
    if (tag < 8 || !value || (type != 0 && *value > message.size())) return std::nullopt;
    if (type != 0) message.remove_prefix(*value);
    if (tag == 8) status = *value;
  }
  return status;
}

}  // namespace proxyd::grpc
