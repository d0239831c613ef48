#include "protocol/http2/client_session.h"

#include <gtest/gtest.h>

#include <deque>

#include "protocol/http/response_faults.h"

namespace proxyd::http2 {
namespace {

class Http2ClientSession : public testing::Test {
 protected:
  enum Frame : char { data, headers, reset = 3, settings, goaway = 7, window_update, continuation };
  enum Setting : char { first_window = 4, max_header_list = 6 };
  enum Code : uint8_t { no_error, refused_stream = 7, cancel, http1_required = 13 };
  using Reset = RequestStream::Reset;
  using Pairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  static constexpr size_t kFirstWindow = 16 * kKiB;

  Http2ClientSession() {
    Chain preface;
    session_.produce(preface);
    receive(settings, 0, 0, "");
    receive(settings, 1, 0, "");
    sent();
  }

  static std::string bytes_of(size_t number, size_t size = 4) {
    std::string bytes;
    while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
    return bytes;
  }
  static size_t number_in(std::string_view bytes) {
    size_t number = 0;
    for (const unsigned char byte : bytes) number = number << 8U | byte;
    return number;
  }

  void receive(Frame type, char flags, size_t id, std::string_view payload) {
    session_.receive(
        Slice::copy_of(concat(bytes_of(payload.size(), 3), char{type}, flags, bytes_of(id), payload)));
  }
  void receive_setting(Setting key, size_t value) {
    receive(settings, 0, 0, bytes_of(key, 2) + bytes_of(value));
    sent();
  }
  void receive_fields(size_t id, Pairs fields, bool ends = false) {
    std::string block;
    for (const auto& [name, value] : fields)
      block += concat('\0', bytes_of(name.size(), 1), name, bytes_of(value.size(), 1), value);
    receive(headers, ends ? 5 : 4, id, block);
  }
  void receive_first_window(size_t id) {
    receive_fields(id, {{":status", "200"}});
    receive(data, 0, id, std::string(kFirstWindow, 'x'));
  }

  // Describes the frames that proxyd now sends on streams.
  std::string sent() {
    Chain out;
    session_.produce(out);
    const std::string bytes = out.to_string();
    std::string text;
    for (std::string_view rest = bytes; !rest.empty(); rest.remove_prefix(9 + number_in(rest.substr(0, 3)))) {
      const size_t id = number_in(rest.substr(5, 4));
      if (id == 0) continue;
      text += concat('[', id);
      if (rest[3] == headers) text += " fields";
      if (rest[3] == data) text += concat(" data ", number_in(rest.substr(0, 3)));
      if (rest[3] == reset) text += concat(" reset ", number_in(rest.substr(9, 4)));
      if (rest[3] == window_update) text += concat(" window ", number_in(rest.substr(9, 4)));
      text += (rest[4] & 1) != 0 ? " end]" : "]";
    }
    return text;
  }

  bool submit(bool has_body = false) {
    http::RequestHead head(arena_);
    head.method = "POST";
    head.target = "/";
    head.framing.has_body = has_body;
    streams_.emplace_back(arena_, false, 100, Callback::to<&Http2ClientSession::ignore_change>(this));
    return session_.submit(streams_.back(), head, {.default_authority = "a"});
  }
  RequestStream& open(bool has_body = false) {
    EXPECT_TRUE(submit(has_body));
    sent();
    return streams_.back();
  }
  void upload(RequestStream& stream, size_t size) {
    session_.send_data(stream, Slice::copy_of(std::string(size, 'x')));
  }
  void ignore_change() {}

  Arena arena_;
  std::deque<RequestStream> streams_;
  ClientSession session_;
};

TEST_F(Http2ClientSession, ReadsHeadsThenABodyThenTrailers) {
  RequestStream& stream = open();
  receive_fields(1, {{":status", "103"}});
  receive_fields(1, {{":status", "200"}, {"content-length", "2"}, {"a", " b "}});
  receive(data, 0, 1, "hi");
  EXPECT_FALSE(stream.response_ended());
  receive_fields(1, {{"sum", "1"}, {"x-accel-redirect", "/a"}}, true);

  EXPECT_EQ(stream.response().take_head()->status, 103);
  const http::ResponseHead& head = *stream.response().take_head();
  EXPECT_TRUE(head.status == 200 && head.framing.has_body && head.framing.content_length == 2U);
  EXPECT_EQ(head.fields.joined("a"), "b");
  EXPECT_EQ(stream.take_data().view(), "hi");
  EXPECT_EQ(stream.response().trailers().joined("sum"), "1");
  EXPECT_EQ(stream.response().trailers().size(), 1U);
  EXPECT_TRUE(stream.response_ended() && stream.closed());
  session_.abandon(stream);
  EXPECT_EQ(sent(), "");
}

TEST_F(Http2ClientSession, UploadsWithinTheStreamsWindow) {
  receive_setting(first_window, 10);
  RequestStream& stream = open(true);
  upload(stream, 4);
  EXPECT_EQ(session_.send_window(stream), 6U);
  upload(stream, 21);
  http::Fields trailers(arena_);
  trailers.add("sum", "1");
  session_.send_end(stream, trailers);
  EXPECT_EQ(sent(), "[1 data 10]");
  EXPECT_EQ(session_.queued(), 15U);

  // A lower setting takes the window below zero.
  receive_setting(first_window, 5);
  session_.take_window_update();
  receive(window_update, 0, 1, bytes_of(5));
  EXPECT_TRUE(session_.take_window_update());
  EXPECT_EQ(sent(), "");
  receive(window_update, 0, 1, bytes_of(20));
  EXPECT_EQ(sent(), "[1 data 15][1 fields end]");
  EXPECT_TRUE(stream.request_sent());
}

TEST_F(Http2ClientSession, FreesTheSharedWindowOfAStreamThatEnds) {
  RequestStream& first = open(true);
  RequestStream& second = open(true);
  RequestStream& third = open(true);
  upload(first, 65'000);
  upload(second, 535);
  EXPECT_FALSE(session_.has_send_window());
  receive(reset, 0, 3, bytes_of(cancel));
  EXPECT_EQ(session_.send_window(third), 535U);
  session_.abandon(first);
  EXPECT_EQ(session_.send_window(third), 65'535U);
  EXPECT_EQ(sent(), "[1 reset 8]");
}

TEST_F(Http2ClientSession, OpensAReceiveWindowOnlyByAGrant) {
  RequestStream& stream = open();
  EXPECT_EQ(session_.window_wanted(stream), 0U);
  receive_first_window(1);
  EXPECT_EQ(stream.take_data().size(), kFirstWindow);
  EXPECT_EQ(sent(), "");
  EXPECT_EQ(session_.window_wanted(stream), 4 * kFirstWindow);
  session_.grant(stream, 100);
  session_.grant(stream, 50);
  session_.grant(stream, 130);
  EXPECT_EQ(sent(), "[1 window 100][1 window 30]");

  receive(data, 0, 1, std::string(131, 'x'));
  sent();
  EXPECT_TRUE(stream.fault() != nullptr || session_.is_broken());
}

TEST_F(Http2ClientSession, GivesOnlySixteenStreamsALargeWindow) {
  for (size_t id = 1; id <= 33; id += 2) {
    RequestStream& stream = open();
    receive_first_window(id);
    if (id < 33) session_.grant(stream, session_.window_wanted(stream));
  }
  RequestStream& last = streams_.back();
  EXPECT_EQ(session_.window_wanted(last), kFirstWindow);
  session_.narrow(streams_[0]);
  EXPECT_EQ(session_.window_wanted(last), 4 * kFirstWindow);
  session_.grant(streams_[0], kBulkSize);
  EXPECT_EQ(session_.window_wanted(last), kFirstWindow);
  session_.abandon(streams_[1]);
  EXPECT_EQ(session_.window_wanted(last), 4 * kFirstWindow);
}

TEST_F(Http2ClientSession, SendsNothingOfARequestThatIsAbandonedAtOnce) {
  ASSERT_TRUE(submit(true));
  upload(streams_.back(), 5);
  session_.abandon(streams_.back());
  streams_.clear();
  EXPECT_EQ(sent(), "");
  EXPECT_EQ(session_.queued(), 0U);
}

TEST_F(Http2ClientSession, TakesNoStreamsAfterAHundredResets) {
  for (int count = 0; count < 100; ++count) {
    ASSERT_TRUE(session_.takes_streams());
    session_.abandon(open());
  }
  EXPECT_FALSE(session_.takes_streams());
}

TEST_F(Http2ClientSession, TellsResetsApart) {
  for (int count = 0; count < 3; ++count) open();
  receive(reset, 0, 1, bytes_of(cancel));
  receive(reset, 0, 3, bytes_of(http1_required));
  EXPECT_TRUE(session_.takes_streams());
  receive(reset, 0, 5, bytes_of(refused_stream));
  EXPECT_FALSE(session_.takes_streams());
  EXPECT_EQ(streams_[0].reset(), Reset::cancelled);
  EXPECT_EQ(streams_[1].reset(), Reset::needs_http1);
  EXPECT_EQ(streams_[2].reset(), Reset::refused);
}

TEST_F(Http2ClientSession, TakesStreamsPastAGoawayAsRefused) {
  open();
  open();
  ASSERT_TRUE(submit());
  receive(goaway, 0, 0, bytes_of(1) + bytes_of(no_error));
  EXPECT_EQ(sent(), "");
  EXPECT_TRUE(session_.left_before(streams_[1]) && !session_.left_before(streams_[0]));
  EXPECT_TRUE(!session_.takes_streams() && !streams_[0].closed());
  EXPECT_TRUE(streams_[1].closed() && streams_[1].reset() == Reset::refused);
  EXPECT_TRUE(streams_[2].closed() && streams_[2].reset() == Reset::refused);
}

TEST_F(Http2ClientSession, RefusesARequestOverTheServersLimit) {
  receive_setting(max_header_list, 100);
  EXPECT_FALSE(submit());
  EXPECT_EQ(sent(), "");
  EXPECT_TRUE(session_.takes_streams());
}

TEST_F(Http2ClientSession, FailsOnlyTheStreamWithABadResponse) {
  for (int count = 0; count < 3; ++count) open();
  const std::string value(40, 'v');
  receive_fields(1, {{":status", "103"}, {"a", value}});
  receive_fields(1, {{":status", "200"}, {"a", value}});
  receive_fields(3, {{":status", "200"}, {"content-length", "3"}});
  receive(data, 1, 3, "hi");
  sent();
  receive_fields(5, {{":status", "204"}}, true);
  EXPECT_EQ(streams_[0].fault(), &http::kLargeResponseHead);
  EXPECT_TRUE(streams_[1].fault() != nullptr && !streams_[1].response_ended());
  EXPECT_TRUE(streams_[2].response_ended() && !session_.is_broken() && !session_.takes_streams());
}

TEST_F(Http2ClientSession, TakesAHeadInManyFrames) {
  const RequestStream& stream = open();
  receive(headers, 1, 1, "\x88");
  for (int count = 1; count <= 20; ++count) receive(continuation, count == 20 ? 4 : 0, 1, "");
  EXPECT_TRUE(stream.response_ended() && !session_.is_broken());
}

TEST_F(Http2ClientSession, KnowsABadResponseThatAResetFollows) {
  const RequestStream& stream = open(true);
  receive_fields(1, {{":status", "200"}, {"connection", "close"}}, true);
  receive(reset, 0, 1, bytes_of(no_error));
  sent();
  EXPECT_NE(stream.fault(), nullptr);
  EXPECT_FALSE(session_.takes_streams());
}

}  // namespace
}  // namespace proxyd::http2
