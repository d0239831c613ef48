#include <gtest/gtest.h>

#include "http1/request_parser.h"
#include "http1/response_parser.h"

namespace proxyd::http1 {
namespace {

using namespace std::string_literals;

// The fault's status, 0 for a good head, or -1 while more is needed. Bytes arrive one at a time.
int request_status(std::string_view text, size_t max_header = 64 * kKiB) {
  RequestParser parser;
  Slice input;
  for (const char c : text) {
    input.append({&c, 1});
    if (!parser.scan(input, max_header)) continue;
    Arena arena;
    http::RequestHead head(arena);
    const http::Fault* fault = parser.parse(input, head).fault;
    return fault != nullptr ? fault->status : 0;
  }
  return -1;
}

std::string post_with(std::string_view fields) {
  return concat("POST / HTTP/1.1\r\nHost: a\r\n", fields, "\r\n\r\n");
}

TEST(RequestParser, RefusesAmbiguity) {
  for (const std::string& fields :
       {"Content-Length: 1\r\nContent-Length: 1"s, "Content-Length: 1, 1"s, "Content-Length: -1"s,
        "Content-Length:"s, "Content-Length: 99999999999999999999"s,
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"s, "Transfer-Encoding:"s,
        "Transfer-Encoding: chunked\r\nContent-Length: 0"s, "A: b\r\n c"s, "A: b\nC: d"s, "A: b\rc"s,
        "A: \0"s, ": b"s, "A"s, "A\t: b"s}) {
    EXPECT_EQ(request_status(post_with(fields)), 400) << fields;
  }
  EXPECT_EQ(request_status(post_with("Transfer-Encoding: gzip, chunked")), 501);
  EXPECT_EQ(request_status(post_with("Transfer-Encoding:\tChunked \r\nA:\r\nB: \xc3\xa9")), 0);
}

TEST(RequestParser, RefusesABadLineWithoutWaitingForTheHead) {
  EXPECT_EQ(request_status("GET /\r\n"), 400);
  EXPECT_EQ(request_status("\x16\x03"), 400);
  EXPECT_EQ(request_status("GET / HTTP/3.0\r\n"), 505);
  EXPECT_EQ(request_status("\r\n\r\nGET / HTTP/1.1\r\n"), -1);
}

TEST(RequestParser, HoldsToItsLimitsExactly) {
  const std::string head = post_with("A: b");
  EXPECT_EQ(request_status(head, head.size()), 0);
  EXPECT_EQ(request_status(head, head.size() - 1), 431);
  EXPECT_EQ(request_status(head, 10), 414);
  std::string fields = "A: b";
  for (int count = 2; count < 1024; ++count) fields += "\r\nA: b";
  EXPECT_EQ(request_status(post_with(fields)), 0);
  EXPECT_EQ(request_status(post_with(fields + "\r\nA: b")), 431);
}

std::string response_framing(std::string_view text, std::string_view method = "GET") {
  Arena arena;
  http::ResponseHead head(arena);
  ResponseParser parser;
  if (!parser.scan(text, kKiB)) return "incomplete";
  const ResponseParser::Parsed parsed = parser.parse(text, {.head = method == "HEAD"}, head);
  if (parsed.fault != nullptr) return std::string(parsed.fault->error);
  if (!head.framing.has_body) return "none";
  if (parsed.delimiter == Delimiter::length) return concat(*head.framing.content_length);
  return parsed.delimiter == Delimiter::chunks ? "chunks" : "close";
}

TEST(ResponseParser, FindsTheFraming) {
  EXPECT_EQ(response_framing("HTTP/1.1 200\nContent-Length : 3\nContent-Length: 3\n\n"), "3");
  EXPECT_EQ(response_framing("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n", "HEAD"), "none");
  EXPECT_EQ(response_framing("HTTP/1.1 304 X\r\nTransfer-Encoding: chunked\r\n\r\n"), "none");
  EXPECT_EQ(response_framing("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"), "chunks");
  EXPECT_EQ(response_framing("HTTP/1.0 200 OK\r\n\r\n"), "close");
  EXPECT_EQ(response_framing("HTTP/1.1 200 OK\r\nContent-Length: 3\r\nContent-Length: 4\r\n\r\n"),
            "http_protocol_error");
  EXPECT_EQ(response_framing("SSH-2.0"), "http_protocol_error");
  EXPECT_EQ(response_framing("HTTP/1.1 101 X\r\nUpgrade: websocket\r\n\r\n"), "http_upgrade_failed");
}

std::string dechunked(std::string_view text) {
  Arena arena;
  BodyDecoder decoder(Sender::client, arena);
  decoder.begin(Delimiter::chunks, {.has_body = true}, 64);
  Slice input = Slice::copy_of(text);
  std::string body;
  for (Slice data; !(data = decoder.decode(input, 2)).empty();) body += data.view();
  for (const http::Field& field : decoder.trailers()) body += concat('|', field.name);
  return decoder.malformed() ? "malformed" : concat(body, decoder.ended() ? "." : "?", input.view());
}

TEST(BodyDecoder, ReadsChunksAndStopsAtTheirEnd) {
  EXPECT_EQ(dechunked("3 ;a=\"b\"\r\nabc\r\n01\r\nd\r\n0\r\nSum: 1\r\nX-Real-IP: 1\r\nHost: b\r\n\r\nnext"),
            "abcd|Sum.next");
  EXPECT_EQ(dechunked("3\r\nab"), "ab?");
  for (const std::string& text : {"\r\n"s, "0x1\r\n"s, "-1\r\n"s, "1 \r\n"s, "1\na\r\n"s, "1;a\nb\r\n"s,
                                  "1\r\nab\r\n"s, "10000000000000000\r\n"s, "1;" + std::string(5000, 'x'),
                                  "0\r\nbad\r\n\r\n"s, "0\r\nA: " + std::string(64, 'x')}) {
    EXPECT_EQ(dechunked(text), "malformed") << text;
  }
}

}  // namespace
}  // namespace proxyd::http1
