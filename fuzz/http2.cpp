// Any split of a client's frames gives the same verdict and the same requests, and what is written for a
// backend reads back as exactly one, equal, request.
//
// The input is the frames after the first SETTINGS. Few mutations leave their lengths right, so one that
// starts with a colon is a request as text: `name value` lines, an empty line, a line of body, and trailers.
#include <nghttp2/nghttp2.h>

#include "support/http2_server.h"

namespace proxyd::fuzz {
namespace {

constexpr size_t kFrameHeaderSize = 9;
constexpr size_t kLongestShortLiteral = 126;

std::string frame(uint8_t type, uint8_t flags, uint8_t stream, std::string_view payload) {
  const auto byte = [](size_t number) { return static_cast<char>(number); };
  const size_t size = payload.size();
  return concat(byte(size >> 16), byte(size >> 8), byte(size), byte(type), byte(flags), '\0', '\0', '\0',
                byte(stream), payload);
}

std::string literal(std::string_view text) {
  text = text.substr(0, kLongestShortLiteral);
  return concat(static_cast<char>(text.size()), text);
}

std::string take_headers_frame(std::string_view& text) {
  std::string block;
  for (std::string_view line; !(line = take_until(text, '\n')).empty();) {
    const std::string_view name = take_until(line, ' ');
    block += concat('\0', literal(name), literal(line));
  }
  const uint8_t flags = NGHTTP2_FLAG_END_HEADERS | (text.empty() ? NGHTTP2_FLAG_END_STREAM : 0);
  return frame(NGHTTP2_HEADERS, flags, 1, block);
}

std::string frames_of(std::string_view text) {
  std::string frames = take_headers_frame(text);
  if (text.empty()) return frames;
  const std::string_view body = take_until(text, '\n');
  frames += frame(NGHTTP2_DATA, text.empty() ? NGHTTP2_FLAG_END_STREAM : 0, 1, body);
  return text.empty() ? frames : frames + take_headers_frame(text);
}

auto guard_verdict(std::string_view bytes, size_t piece_size) {
  http2::FrameGuard guard;
  while (!bytes.empty() && guard.violation() == nullptr) {
    const std::string_view piece = take_piece(bytes, piece_size);
    const size_t sound = guard.scan(piece, {});
    PROXYD_CHECK(guard.violation() != nullptr ? sound < piece.size() : sound == piece.size());
  }
  return std::pair(guard.violation(), guard.unfinished_head());
}

Request take_request(http2::Session& session, Http2Server::Exchange& exchange) {
  const http2::RequestReader& reader = exchange.stream.request();
  Body body{.trailers = list_of(reader.trailers())};
  while (exchange.stream.unread() > 0) body.bytes += session.read_body(exchange.stream, kBulkSize).view();
  if (reader.fault() != nullptr) return {.fault = reader.fault()->cause};
  if (!reader.has_head()) return {.fault = "unfinished"};
  Request request = Request::of(exchange.head);
  request.body = std::move(body);
  request.body.whole = exchange.stream.request_ended() && !exchange.stream.closed();
  PROXYD_CHECK(request.body.bytes.size() <= request.length.value_or(UINT64_MAX));
  // nghttp2 drops the piece that takes a body past its length, so how much came before depends on the split.
  if (!request.body.whole && request.length) request.body.bytes.clear();
  return request;
}

void check_whole_frames(std::string_view output) {
  while (!output.empty()) {
    size_t size = 0;
    for (const unsigned char byte : output.substr(0, 3)) size = size << 8U | byte;
    PROXYD_CHECK(output.size() >= kFrameHeaderSize + size);
    output.remove_prefix(kFrameHeaderSize + size);
  }
}

struct Served {
  std::vector<Request> requests;
  bool flooded = false;
};

Served serve(std::string_view bytes, size_t piece) {
  Http2Server server;
  http2::Session& session = server.session();
  while (!bytes.empty()) session.receive(take_piece(bytes, piece), {});
  Served served{.flooded = session.fault() != nullptr && session.fault()->status() == 429};
  for (Http2Server::Exchange& exchange : server.exchanges()) {
    served.requests.push_back(take_request(session, exchange));
    if (exchange.stream.request().has_head())
      server.respond(exchange.stream, {.status = 200, .has_body = true, .body = {.bytes = "answer"}});
  }
  PROXYD_CHECK(session.unread() == 0);
  check_whole_frames(server.produce());
  return served;
}

// A streamed request is on its way before it is whole, so its head must be sound by itself.
void check_unfinished(Request request) {
  request.length.reset();
  request.chunked = request.body.whole = true;
  check_sent_to_backend(request);
}

}  // namespace

void check_input(std::string_view bytes) {
  const std::string sent = concat(NGHTTP2_CLIENT_MAGIC, frame(NGHTTP2_SETTINGS, 0, 0, {}),
                                  bytes.starts_with(':') ? frames_of(bytes) : std::string(bytes));
  const Served served = serve(sent, kAllAtOnce);
  for (const size_t piece : piece_sizes(bytes)) {
    PROXYD_CHECK(guard_verdict(sent, piece) == guard_verdict(sent, kAllAtOnce));
    // Frames are charged before a piece is decoded and fields during it, so a flood may be cut elsewhere.
    const Served split = serve(sent, piece);
    PROXYD_CHECK(split.requests == served.requests || split.flooded || served.flooded);
  }
  for (const Request& request : served.requests) {
    if (request.fault.empty())
      request.body.whole ? check_sent_to_backend(request) : check_unfinished(request);
  }
}

}  // namespace proxyd::fuzz
