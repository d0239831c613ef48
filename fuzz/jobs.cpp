// The input is an RPC frame, a record, or HTTP. Any split of the input gives the same frame, and requests and
// replies survive a round trip. Any head can be stored, and any stored head that is accepted can be sent.
// CGI variables come back as they were stored, and are never taken for headers, nor headers for them.
#include "handlers/jobs/content.h"
#include "handlers/jobs/rpc/messages.h"
#include "protocol/cgi/variables.h"
#include "support/messages.h"

namespace proxyd::fuzz {
namespace {

using namespace jobs;

struct ParsedHead {
  bool too_large = false;
  std::optional<std::string> record;
  uint64_t body_size = 0;
  size_t unread = 0;
  bool operator==(const ParsedHead&) const = default;
};

ParsedHead read_head(std::string_view bytes, size_t piece_size) {
  FrameHead frame_head;
  while (!bytes.empty()) {
    std::string_view piece = take_piece(bytes, piece_size);
    if (!frame_head.take(piece)) return {.too_large = true};
    if (frame_head.is_complete())
      return {false, std::string(frame_head.record()), frame_head.body_size(), piece.size() + bytes.size()};
    PROXYD_CHECK(piece.empty());
  }
  return {};
}

template <class Decode, class Encode>
void check_round_trip(std::string_view record, Decode decode, Encode encode) {
  const auto value = decode(record);
  if (!value) return;
  const std::string frame = encode(*value);
  const ParsedHead frame_head = read_head(frame, kAllAtOnce);
  PROXYD_CHECK(frame_head.record && frame_head.unread == 0);
  const auto again = decode(*frame_head.record);
  PROXYD_CHECK(again && encode(*again) == frame);
}

void check_rpc_record(std::string_view record) {
  check_round_trip(record, decode_reply, encode_reply);
  check_round_trip(record, decode_request, [](const RpcRequest& request) {
    return encode_request(request.queue, request.operation, 0);
  });
}

// Whitespace around a field's value is not part of the value.
template <class Message>
Message without_body(Message message) {
  for (auto& field : message.fields) field.second = std::string(trim(field.second));
  message.body.whole = true;
  return message;
}

// A stored CONTENT_LENGTH could disagree with the body.
void check_stored_variables(const http::RequestHead& head) {
  if (head.cgi_variables == nullptr) return;
  const FieldList variables = list_of(*head.cgi_variables);
  PROXYD_CHECK(!variables.empty());
  for (const auto& [name, value] : variables)
    PROXYD_CHECK(!name.empty() && !has_control(name) && !contains(name, "=") && name != "CONTENT_LENGTH");
  const std::string packed = pack(head);
  http::RequestHead again(head.fields.arena());
  PROXYD_CHECK(unpack(packed, again) && Request::of(again) == Request::of(head));
  PROXYD_CHECK(again.cgi_variables != nullptr && list_of(*again.cgi_variables) == variables);
}

void check_stored_head(std::string_view packed) {
  Arena arena;
  if (http::RequestHead head(arena); unpack(packed, head)) {
    check_sent_to_backend(without_body(Request::of(head)));
    check_stored_variables(head);
  }
  if (http::ResponseHead head(arena); unpack(packed, head)) {
    head.reason = trim(head.reason);
    check_sent_to_client(without_body(Response::of(head)), {.head = true}, http1::Delimiter::chunks);
  }
}

template <class Head, class Message>
void check_storing(const Message& message) {
  Arena arena;
  Head head(arena);
  message.fill(head);
  const std::string packed = pack(head);
  Head stored(arena);
  PROXYD_CHECK(unpack(packed, stored) && pack(stored) == packed &&
               list_of(stored.fields) == without_upgrade(message.fields));
  if constexpr (std::is_same_v<Head, http::RequestHead>) PROXYD_CHECK(stored.cgi_variables == nullptr);
}

// The body stands in for a decoded path, which may have bytes that no header can.
void check_storing_variables(const Request& request) {
  Arena arena;
  http::RequestHead head(arena);
  request.fill(head);
  http::Fields& variables =
      cgi::make_variables({.request_uri = request.target, .path_info = request.body.bytes}, arena);
  for (const auto& [name, value] : request.fields) {
    if (cgi::is_variable_name(name) && name != "CONTENT_LENGTH") cgi::set_variable(variables, name, value);
  }
  head.cgi_variables = &variables;
  const std::string packed = pack(head);
  http::RequestHead stored(arena);
  PROXYD_CHECK(unpack(packed, stored) && list_of(stored.fields) == without_upgrade(request.fields));
  PROXYD_CHECK(stored.cgi_variables != nullptr && list_of(*stored.cgi_variables) == list_of(variables));
}

}  // namespace

void check_input(std::string_view bytes) {
  const ParsedHead frame_head = read_head(bytes, kAllAtOnce);
  for (const size_t piece : piece_sizes(bytes)) PROXYD_CHECK(read_head(bytes, piece) == frame_head);
  check_rpc_record(frame_head.record ? *frame_head.record : bytes);
  check_stored_head(bytes);

  Feed from_client(bytes, kAllAtOnce);
  for (const Request& request : read_requests(from_client)) {
    if (!request.fault.empty()) continue;
    check_storing<http::RequestHead>(request);
    check_storing_variables(request);
  }
  Feed from_backend(bytes, kAllAtOnce);
  for (const Response& response : read_responses(from_backend, {})) {
    if (response.status >= 200) check_storing<http::ResponseHead>(response);
  }
}

}  // namespace proxyd::fuzz
