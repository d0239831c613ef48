#include <gtest/gtest.h>

#include "protocol/http1/request_parser.h"
#include "protocol/http1/response_parser.h"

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
    return fault != nullptr ? fault->status() : 0;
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

TEST(RequestParser, TakesBareLineFeedsOnlyThroughout) {
  for (unsigned bare = 0; bare < 16; ++bare) {
    const auto end = [bare](unsigned line) { return (bare >> line & 1U) != 0 ? "\n" : "\r\n"; };
    const std::string head = concat("GET / HTTP/1.1", end(0), "Host: a", end(1), "A: b", end(2), end(3));
    for (const char* before : {"", "\n", "\r\n\n"})
      EXPECT_EQ(request_status(before + head), bare == 0 || bare == 15 ? 0 : 400) << head;
  }
}

TEST(RequestParser, TakesExtraSpacesInTheLine) {
  for (const char* line : {"GET  /   HTTP/1.1", "GET / HTTP/1.1  ", "GET ws://a/ HTTP/1.1"})
    EXPECT_EQ(request_status(concat(line, "\r\nHost: a\r\n\r\n")), 0) << line;
  for (const char* line : {" GET / HTTP/1.1", "GET\t/ HTTP/1.1", "GET  HTTP/1.1", "GET /a  b HTTP/1.1"})
    EXPECT_EQ(request_status(concat(line, "\r\nHost: a\r\n\r\n")), 400) << line;
}

TEST(RequestParser, TakesControlBytesOnlyWhereTheyFrameNothing) {
  for (const char c : {'\1', '\v', '\f', '\x1f', '\x7f'}) {
    EXPECT_EQ(request_status(post_with(concat("A: ", c, 'b', c))), 0);
    for (const std::string& field :
         {concat("Transfer-Encoding: ", c, "chunked"), concat("Content-Length: 0", c),
          concat("Connection: close", c), concat('A', c, ": b"), concat(c, "A: b")}) {
      EXPECT_EQ(request_status(post_with(field)), 400) << field;
    }
    EXPECT_EQ(request_status(concat("GET / HTTP/1.1\r\nHost: a", c, "\r\n\r\n")), 400);
    EXPECT_EQ(request_status(concat("GET /?", c, " HTTP/1.1\r\nHost: a\r\n\r\n")), 400);
  }
}

TEST(RequestParser, ReadsExpectAsAList) {
  EXPECT_EQ(request_status(post_with("Expect: 100-continue, 100-Continue\r\nExpect:")), 0);
  EXPECT_EQ(request_status(post_with("Expect: more\r\nExpect: 100-continue")), 417);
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
  if (parsed.fault != nullptr) return std::string(parsed.fault->proxy_status());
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

// What becomes of a response and its connection. Bytes arrive one at a time.
std::string fate_of(std::string_view text) {
  Arena arena;
  ResponseParser parser;
  BodyDecoder decoder(Sender::backend, arena);
  std::optional<bool> keep_alive;
  Slice input;
  std::string body;
  for (const char c : text) {
    input.append({&c, 1});
    if (keep_alive) {
      body += decoder.decode(input, 1).view();
    } else if (parser.scan(input.view(), kKiB)) {
      http::ResponseHead head(arena);
      const ResponseParser::Parsed parsed = parser.parse(input.view(), {}, head);
      if (parsed.fault != nullptr) return "refused";
      input.drop_front(parsed.size);
      if (!head.is_interim()) keep_alive = parsed.keep_alive;
      decoder.begin(parsed.delimiter, head.framing, kKiB);
    }
  }
  if (!decoder.ended() || !input.empty()) return "broken";
  if (body != "ok") return "another body";
  return *keep_alive && !decoder.irregular() ? "reused" : "closed";
}

std::string after(std::string_view lines) { return concat(lines, "\r\nContent-Length: 2\r\n\r\nok"); }

std::string in_chunks(std::string_view body, std::string_view lines = "HTTP/1.1 200 OK") {
  return concat(lines, "\r\nTransfer-Encoding: chunked\r\n\r\n", body);
}

TEST(ResponseParser, KeepsTheConnectionAfterRegularFraming) {
  for (const std::string& text : {after("HTTP/1.1 200 "), after("HTTP/1.1 999 O\1K\r\nA_1:\x7f"),
                                  after("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 All  is well"),
                                  in_chunks("02;a=b\r\nok\r\n0\r\nA: \1\r\n\r\n")}) {
    EXPECT_EQ(fate_of(text), "reused") << text;
  }
}

TEST(ResponseParser, KeepsTheConnectionWhateverTheReason) {
  for (const char* line : {"HTTP/1.1 200", "HTTP/1.1 200 ", "HTTP/1.1 200 OK ", "HTTP/1.1 200 All  well"})
    EXPECT_EQ(fate_of(after(line)), "reused") << line;
}

TEST(ResponseParser, ServesAnOddHeadButDropsItsConnection) {
  for (const char* lines :
       {"HTTP/1.1  200 OK", "HTTP/1.1 200  OK", "HTTP/1.1\t200 OK", "HTTP/1.1 200\tOK",
        "HTTP/2.0 200 OK\r\nConnection: keep-alive", "\r\nHTTP/1.1 200 OK",
        "\n\n\n\n\n\n\n\r\nHTTP/1.1 200 OK", "HTTP/1.1 200 OK\nA: b", "HTTP/1.1 200 OK\r\nA : b",
        "HTTP/1.1 200 OK\r\nContent-Length: 2", "HTTP/1.1 200 OK\r\nContent-Length: 2 ,2",
        "HTTP/1.1 100 Continue\n\nHTTP/1.1 200 OK", "HTTP/1.1 100 Continue\r\n\r\n\r\nHTTP/1.1 200 OK"}) {
    EXPECT_EQ(fate_of(after(lines)), "closed") << lines;
  }
  for (const char* lines :
       {"HTTP/1.1 200 OK\r\nContent-Length: 1", "HTTP/1.0 200 OK\r\nConnection: keep-alive"})
    EXPECT_EQ(fate_of(in_chunks("2\r\nok\r\n0\r\n\r\n", lines)), "closed") << lines;
}

TEST(ResponseParser, RefusesAmbiguousResponses) {
  for (const char* lines :
       {"x\r\nHTTP/1.1 200 OK", " \r\nHTTP/1.1 200 OK", "\rHTTP/1.1 200 OK",
        "\n\n\n\n\n\n\n\n\nHTTP/1.1 200 OK", "HTTP/1.1 2000 OK", "HTTP/1.1 099 OK", "HTTP/1.1", "HTTP/",
        "HTTP/1.1 200 OK\r\nContent-Length: 2, 3", "HTTP/1.1 200 OK\r\nContent-Length: 2,",
        "HTTP/1.1 200 OK\r\nContent-Length: ,2", "HTTP/1.1 200 OK\r\nConnection: \vclose",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: \vchunked"}) {
    EXPECT_EQ(fate_of(after(lines)), "refused") << lines;
  }
}

TEST(BodyDecoder, ServesABackendsOddChunksButDropsItsConnection) {
  for (const char* body :
       {"2 \r\nok\r\n0\r\n\r\n", "2\t;a\r\nok\r\n0\r\n\r\n", "2\nok\r\n0\r\n\r\n", "2;a\nok\r\n0\r\n\r\n",
        "2\r\nok\n0\r\n\r\n", "2\r\nok\r\n0\r\n\n", "2\r\nok\r\n0\r\nA : b\r\n\r\n"}) {
    EXPECT_EQ(fate_of(in_chunks(body)), "closed") << body;
  }
  EXPECT_EQ(fate_of(in_chunks("2\nok\n\n0\n\n")), "broken");
  EXPECT_EQ(fate_of(in_chunks("3\r\nok\r\n0\r\n\r\n")), "broken");
  EXPECT_EQ(fate_of(in_chunks("3\nok\r\n0\n\n")), "another body");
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
  EXPECT_EQ(dechunked("1 \t\r\na\r\n1;\1\r\nb\r\n0 \r\nA: \1\r\n\r\n"), "ab|A.");
  EXPECT_EQ(dechunked("3\r\nab"), "ab?");
  for (const std::string& text :
       {"\r\n"s, "0x1\r\n"s, "-1\r\n"s, "1 1\r\n"s, "1 \n"s, "1\r\na\n"s, "0\r\n\n"s, "0\r\nA: b\n\n"s,
        "1;\0\r\n"s, "1\na\r\n"s, "1;a\nb\r\n"s, "1\r\nab\r\n"s, "10000000000000000\r\n"s,
        "1;" + std::string(5000, 'x'), "0\r\nbad\r\n\r\n"s, "0\r\nA: " + std::string(64, 'x')}) {
    EXPECT_EQ(dechunked(text), "malformed") << text;
  }
}

// The pieces that decode_joined() makes of `text`, and then what it left.
std::vector<std::string> joined_pieces(std::string_view text) {
  Arena arena;
  BodyDecoder decoder(Sender::backend, arena);
  decoder.begin(Delimiter::chunks, {.has_body = true}, 64);
  Slice input = Slice::copy_of(text);
  std::vector<std::string> pieces;
  for (Slice data; !(data = decoder.decode_joined(input)).empty();) pieces.emplace_back(data.view());
  pieces.push_back(decoder.malformed() ? "malformed" : std::string(input.view()));
  return pieces;
}

TEST(BodyDecoder, JoinsSmallChunksButCopiesNoLargeOne) {
  using Pieces = std::vector<std::string>;
  EXPECT_EQ(joined_pieces("2\r\nab\r\n1\r\nc\r\n0\r\n\r\nnext"), (Pieces{"abc", "next"}));
  EXPECT_EQ(joined_pieces("2\r\nab\r\n3\r\nc"), (Pieces{"abc", ""}));
  EXPECT_EQ(joined_pieces("2\r\nab\r\n1\r\nc\r\nx\r\n"), (Pieces{"abc", "malformed"}));
  const std::string large(64 * kKiB, 'x');
  EXPECT_EQ(joined_pieces(concat("10000\r\n", large, "\r\n1\r\nc\r\n")), (Pieces{large, "c", ""}));
}

}  // namespace
}  // namespace proxyd::http1
