#include "support/messages.h"

#include "protocol/http1/request_parser.h"
#include "protocol/http1/writer.h"

namespace proxyd::fuzz {
namespace {

using http1::Delimiter;
using http1::Sender;

Request read_request(Feed& feed, http1::RequestParser& parser, size_t max_header) {
  Arena arena;
  http::RequestHead head(arena);
  if (const http::Fault* fault = parser.parse(feed.input(), head).fault) return {.fault = fault->cause};
  Request request = Request::of(head);
  request.body = read_body(feed, Sender::client, http1::delimiter_of(head), head.framing, max_header);
  return request;
}

Response read_response(Feed& feed, http1::ResponseParser& parser, RequestInfo request_info,
                       size_t max_header) {
  Arena arena;
  http::ResponseHead head(arena);
  const http1::ResponseParser::Parsed parsed = parser.parse(feed.input().view(), request_info, head);
  if (parsed.fault != nullptr) return {.fault = parsed.fault->cause};
  Response response = Response::of(head);
  feed.input().drop_front(parsed.size);
  response.body = read_body(feed, Sender::backend, parsed.delimiter, head.framing, max_header);
  return response;
}

}  // namespace

FieldList list_of(const http::Fields& fields) {
  FieldList list;
  for (const http::Field& field : fields) list.emplace_back(field.name, field.value);
  return list;
}

void add_all(const FieldList& list, http::Fields& fields) {
  for (const auto& [name, value] : list) fields.add(name, value);
}

FieldList without_upgrade(FieldList list) {
  std::erase_if(list, [](const auto& field) { return equals_ignoring_case(field.first, "upgrade"); });
  return list;
}

Request Request::of(const http::RequestHead& head) {
  return {.method = std::string(head.method),
          .target = std::string(head.target),
          .authority = std::string(head.authority),
          .fields = list_of(head.fields),
          .length = head.framing.content_length,
          .chunked = http1::delimiter_of(head) == Delimiter::chunks,
          .accepts_trailers = head.accepts_trailers};
}

void Request::fill(http::RequestHead& head) const {
  head.method = method;
  head.target = target;
  head.authority = authority;
  add_all(fields, head.fields);
  head.framing = {chunked || length > 0U, length};
  head.accepts_trailers = accepts_trailers;
}

Response Response::of(const http::ResponseHead& head) {
  return {.status = head.status,
          .reason = std::string(head.reason),
          .fields = list_of(head.fields),
          .length = head.framing.content_length,
          .has_body = head.framing.has_body};
}

void Response::fill(http::ResponseHead& head) const {
  head.status = status;
  head.reason = reason;
  add_all(fields, head.fields);
  head.framing = {has_body, length};
}

Body read_body(Feed& feed, Sender sender, Delimiter delimiter, const http::Framing& framing,
               size_t max_trailers) {
  Arena arena;
  http1::BodyDecoder decoder(sender, arena);
  decoder.begin(delimiter, framing, max_trailers);
  Body body;
  while (!decoder.ended() && !decoder.malformed() && (!feed.input().empty() || feed.receive())) {
    const Slice data = sender == Sender::backend ? decoder.decode_joined(feed.input())
                                                 : decoder.decode(feed.input(), feed.piece());
    body.bytes += data.view();
  }
  decoder.end_input();
  body.whole = decoder.ended();
  if (body.whole) body.trailers = list_of(decoder.trailers());
  return body;
}

void write_body(Chain& out, const Body& body, Delimiter delimiter, size_t piece) {
  for (std::string_view rest = body.bytes; !rest.empty();)
    http1::write_data(out, Slice::copy_of(take_piece(rest, piece)), delimiter);
  Arena arena;
  http::Fields trailers(arena);
  add_all(body.trailers, trailers);
  http1::write_end(out, trailers, delimiter);
}

std::vector<Request> read_requests(Feed& feed, size_t max_header) {
  std::vector<Request> requests;
  http1::RequestParser parser;
  while (requests.empty() || requests.back().body.whole) {
    while (!parser.scan(feed.input(), max_header)) {
      if (!feed.receive()) return requests;
    }
    requests.push_back(read_request(feed, parser, max_header));
  }
  return requests;
}

std::vector<Response> read_responses(Feed& feed, RequestInfo request_info, size_t max_header) {
  std::vector<Response> responses;
  http1::ResponseParser parser;
  while (responses.empty() || responses.back().body.whole) {
    while (!parser.scan(feed.input().view(), max_header)) {
      if (!feed.receive()) return responses;
    }
    responses.push_back(read_response(feed, parser, request_info, max_header));
  }
  return responses;
}

void check_sent_to_backend(Request request) {
  Arena arena;
  http::RequestHead head(arena);
  request.fill(head);
  Chain out;
  http1::write_request_head(out, head, "default", true);
  write_body(out, request.body, http1::delimiter_of(head));

  if (request.authority.empty()) request.authority = "default";
  if (!head.upgrade_offer().empty()) request.accepts_trailers = false;
  if (!request.chunked) request.body.trailers.clear();
  const std::string bytes = out.to_string();
  Feed feed(bytes, kAllAtOnce);
  PROXYD_CHECK(read_requests(feed, bytes.size()) == std::vector{request} && feed.unread() == 0);
}

void check_sent_to_client(Response response, RequestInfo request_info, Delimiter if_unsized) {
  Arena arena;
  http::ResponseHead head(arena);
  response.fill(head);
  const Delimiter delimiter = response.has_body && !response.length ? if_unsized : Delimiter::length;
  Chain out;
  http1::write_response_head(out, head, delimiter, http1::Persistence::implied);
  write_body(out, response.body, delimiter);

  if (delimiter != Delimiter::chunks) response.body.trailers.clear();
  const std::string bytes = out.to_string();
  Feed feed(bytes, kAllAtOnce);
  PROXYD_CHECK(read_responses(feed, request_info, bytes.size()) == std::vector{response} &&
               feed.unread() == 0);
}

}  // namespace proxyd::fuzz
