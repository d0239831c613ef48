// The input is a grpc-timeout, a duration's bytes, a health message, or an HTTP/1 response.
//
// A timeout that is passed on is valid, is never shorter, and is barely longer. Health messages mean what a
// second decoder of Protocol Buffers finds. An answer of proxyd's own has exactly one status, and no body.
#include "protocol/http/grpc.h"

#include "support/messages.h"

namespace proxyd::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPrefixSize = 5;
constexpr size_t kMostTimeoutDigits = 8;

std::optional<Duration> read_timeout_plainly(std::string_view text) {
  constexpr std::array<Duration, 6> kUnits{1h, 1min, 1s, 1ms, 1us, 1ns};
  const size_t unit = text.size() < 2 ? kNowhere : std::string_view("HMSmun").find(text.back());
  if (unit == kNowhere) return {};
  Duration total{};
  for (const char digit : text.substr(0, text.size() - 1)) {
    if (!is_digit(digit)) return {};
    total = total * 10 + kUnits.at(unit) * (digit - '0');
    if (total > grpc::kLongestTimeout) return {};
  }
  return total;
}

// A deadline that has passed is sent as the shortest timeout.
void check_passed_on(Duration timeout) {
  Arena arena;
  const std::string_view text = grpc::format_timeout(timeout, arena);
  const std::optional<Duration> sent = read_timeout_plainly(text);
  PROXYD_CHECK(sent && text.size() <= kMostTimeoutDigits + 1 && grpc::parse_timeout(text) == sent);
  timeout = std::max<Duration>(timeout, 1ns);
  PROXYD_CHECK(*sent >= timeout && *sent - timeout <= timeout / 99'999);
  PROXYD_CHECK(grpc::format_timeout(*sent, arena) == text);
}

void check_timeouts(std::string_view bytes) {
  const std::optional<Duration> timeout = grpc::parse_timeout(bytes);
  PROXYD_CHECK(timeout == read_timeout_plainly(bytes));
  if (timeout) check_passed_on(*timeout);
  const auto count = static_cast<int64_t>(take_big_endian(bytes, std::min<size_t>(bytes.size(), 8)));
  check_passed_on(std::min(Duration(count), grpc::kLongestTimeout));
}

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  const auto* const last = std::ranges::find_if(bytes, [](char byte) { return (byte & 0x80) == 0; });
  if (last == bytes.end() || last - bytes.begin() >= 10) return {};
  const std::string_view groups = take_piece(bytes, last - bytes.begin() + 1);
  uint64_t value = 0;
  for (size_t i = groups.size(); i-- > 0;) value = value << 7U | (groups[i] & 0x7fU);
  return value;
}

// Field 1 of a message, as a number and as text. The last of its kind counts.
struct FirstField {
  uint64_t number = 0;
  std::string_view text;
};

std::optional<FirstField> decode_message(std::string_view body) {
  enum WireType : uint8_t { varint, fixed64, sized, fixed32 = 5 };
  if (body.size() < kPrefixSize) return {};
  if (const uint64_t size = take_big_endian(body, kPrefixSize); size != body.size()) return {};
  FirstField first;
  while (!body.empty()) {
    const uint64_t tag = take_varint(body).value_or(0);
    const uint64_t type = tag % 8;
    std::optional<uint64_t> value;
    if (type == varint || type == sized) value = take_varint(body);
    if (type == fixed64 || type == fixed32) value = type == fixed64 ? 8 : 4;
    if (tag < 8 || !value || (type != varint && *value > body.size())) return {};
    const std::string_view content = take_piece(body, type == varint ? 0 : *value);
    if (tag == 8 + varint) first.number = *value;
    if (tag == 8 + sized) first.text = content;
  }
  return first;
}

void check_health_answer(std::string_view body) {
  const std::optional<uint64_t> status = grpc::health_status_in(body);
  const std::optional<FirstField> field = decode_message(body);
  PROXYD_CHECK(!status || (field && field->number == *status));
  // A server of today's health service sends no other field.
  const std::string_view message = body.substr(std::min(body.size(), kPrefixSize));
  if (field && (message.empty() || (message.size() == 2 && message[0] == '\x08'))) PROXYD_CHECK(status);
}

void check_health(std::string_view bytes) {
  const std::string request = grpc::health_request(bytes);
  const std::optional<FirstField> service = decode_message(request);
  PROXYD_CHECK(service && service->text == bytes);
  check_health_answer(bytes);
  check_health_answer(big_endian(bytes.size(), kPrefixSize).append(bytes));
}

std::vector<std::string_view> values_of(const http::Fields& fields, std::string_view name) {
  std::vector<std::string_view> values;
  for (const http::Field& field : fields) {
    if (equals_ignoring_case(field.name, name)) values.push_back(field.value);
  }
  return values;
}

void check_own_answer(const Response& response, const http::Fault* fault) {
  Arena arena;
  http::ResponseHead head(arena);
  response.fill(head);
  head.reason = http::reason_phrase(head.status);
  const std::optional<uint8_t> chosen = grpc::status_in(head.fields);
  if (chosen) PROXYD_CHECK(parse_decimal(values_of(head.fields, "grpc-status").at(0)) == *chosen);
  grpc::make_trailers_only(head, fault);
  PROXYD_CHECK(head.status == 200 && !head.framing.has_body && !head.framing.content_length);
  PROXYD_CHECK(grpc::has_grpc_type(head.fields) && values_of(head.fields, "content-type").size() == 1);
  PROXYD_CHECK(!head.fields.has("content-encoding"));
  const std::optional<uint8_t> status = grpc::status_in(head.fields);
  if (chosen) return PROXYD_CHECK(status == chosen);
  PROXYD_CHECK(status >= 1 && status <= 16 && values_of(head.fields, "grpc-status").size() == 1);
  const std::vector<std::string_view> messages = values_of(head.fields, "grpc-message");
  PROXYD_CHECK(!messages.empty() && !has_control(messages.back()) && !contains(messages.back(), "%"));
  const uint16_t shown = fault != nullptr ? fault->status() : response.status;
  PROXYD_CHECK(messages.back().starts_with(concat("proxyd: ", shown)));
  if (fault == nullptr) return;
  // Any other cause could tell a client about the servers.
  const bool is_clients = fault->is_clients() || fault->kind == http::FaultKind::deadline_exceeded;
  PROXYD_CHECK(contains(messages.back(), fault->cause) == is_clients);
}

}  // namespace

void check_input(std::string_view bytes) {
  check_timeouts(bytes);
  check_health(bytes);
  Feed feed(bytes, kAllAtOnce);
  for (const Response& response : read_responses(feed, {})) {
    if (response.status < 200) continue;
    const http::Fault fault{http::kFaultKinds.at(response.status % http::kFaultKinds.size()).kind,
                            "the cause"};
    check_own_answer(response, &fault);
    check_own_answer(response, nullptr);
  }
}

}  // namespace proxyd::fuzz
