#include <gtest/gtest.h>

#include <string>

#include "protocol/http2/frame_guard.h"
#include "protocol/http2/request_reader.h"

namespace proxyd::http2 {
namespace {

using namespace std::chrono_literals;

enum Type : char { data = 0, headers = 1, reset = 3, ping = 6, window_update = 8, continuation = 9 };
constexpr char kEndStream = 1;
constexpr char kEndHeaders = 4;
constexpr Instant kStart{1h};

std::string frame(Type type, char flags, int stream, char size = 4) {
  const auto high = static_cast<char>(stream >> 8);
  return std::string{0, 0, size, type, flags, 0, 0, high, static_cast<char>(stream)} + std::string(size, 'x');
}

struct Guard : FrameGuard {
  Guard() { scan("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", kStart); }

  ErrorCode feed(std::string_view bytes, Instant now = kStart) {
    for (size_t i = 0; i < bytes.size() && violation() == nullptr; ++i) scan(bytes.substr(i, 1), now);
    return violation() != nullptr ? violation()->code : ErrorCode::none;
  }
};

TEST(FrameGuard, FaultsFramesOnStreamsThatTheClientEndedOrSkipped) {
  const std::string open = frame(headers, kEndHeaders, 5);
  EXPECT_EQ(Guard().feed(open + frame(data, 0, 5) + frame(headers, kEndHeaders | kEndStream, 5)),
            ErrorCode::none);
  EXPECT_EQ(Guard().feed(open + frame(headers, kEndHeaders, 3)), ErrorCode::protocol);
  EXPECT_EQ(Guard().feed(open + frame(reset, 0, 5) + frame(data, 0, 5)), ErrorCode::stream_closed);
  EXPECT_EQ(Guard().feed(open + frame(data, kEndStream, 5) + open), ErrorCode::stream_closed);
}

TEST(FrameGuard, PassesWhatCameBeforeAViolation) {
  const std::string sound = frame(headers, kEndHeaders | kEndStream, 1);
  EXPECT_EQ(Guard().scan(sound + frame(data, 0, 1), kStart), sound.size());
}

TEST(FrameGuard, KnowsAnUnfinishedHead) {
  Guard guard;
  guard.feed(frame(headers, 0, 7));
  EXPECT_EQ(guard.unfinished_head(), 7U);
  guard.feed(frame(continuation, kEndHeaders, 7).substr(0, 12));
  EXPECT_EQ(guard.unfinished_head(), 7U);
  guard.feed("x");
  EXPECT_EQ(guard.unfinished_head(), 0U);
}

TEST(FrameGuard, LimitsARateAndNotATotal) {
  Guard guard;
  Instant now = kStart;
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(guard.feed(frame(ping, 0, 0), now += 10ms), ErrorCode::none);
  for (int i = 0; i < 501; ++i) guard.feed(frame(ping, 0, 0), now);
  EXPECT_EQ(guard.feed(""), ErrorCode::enhance_your_calm);
}

TEST(FrameGuard, LetsADownloadBeAcknowledged) {
  Guard guard;
  for (int i = 0; i < 2000; ++i) guard.note_response_frame(1);
  for (int i = 0; i < 4000; ++i) ASSERT_EQ(guard.feed(frame(window_update, 0, 0)), ErrorCode::none);
}

using Pairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;

struct Request {
  explicit Request(Pairs fields, std::string_view path = "/") {
    reader.add(":method", "GET");
    reader.add(":scheme", "https");
    reader.add(":path", path);
    for (const auto& [name, value] : fields) reader.add(name, value);
    reader.end_head(true);
  }
  int status() const { return reader.fault() != nullptr ? reader.fault()->status() : 0; }

  Arena arena;
  http::RequestHead head{arena};
  RequestReader reader{head, 1000};
};

TEST(RequestReader, ResolvesTheAuthority) {
  EXPECT_EQ(Request(Pairs{{"host", "a.test"}}).head.authority, "a.test");
  EXPECT_EQ(Request(Pairs{{":authority", "a.test"}, {"host", "A.test"}}).status(), 0);
  EXPECT_EQ(Request(Pairs{{":authority", "a.test"}, {"host", "b.test"}}).status(), 400);
  EXPECT_EQ(Request(Pairs{{":authority", "user@a.test"}}).status(), 400);
}

TEST(RequestReader, RefusesTargetsThatHttp1CouldMisread) {
  for (const char* path : {"", "*", "x", "/a b", "/a#b", "/a\r\n", "http://b.test/"})
    EXPECT_EQ(Request(Pairs{{"host", "a"}}, path).status(), 400) << path;
  EXPECT_EQ(Request(Pairs{{"host", "a"}}, std::string(1000, '/')).status(), 414);
}

TEST(RequestReader, KeepsTrailersFromPosingAsTheHead) {
  Request request(Pairs{{"host", "a"}});
  for (const char* name : {"x-real-ip", "authorization", "x-sum"}) request.reader.add(name, "1");
  ASSERT_EQ(request.reader.trailers().size(), 1U);
  EXPECT_EQ(request.reader.trailers().begin()->name, "x-sum");
  EXPECT_FALSE(request.reader.add("x-long", std::string(1000, 'a')));
  EXPECT_EQ(request.status(), 431);
}

}  // namespace
}  // namespace proxyd::http2
