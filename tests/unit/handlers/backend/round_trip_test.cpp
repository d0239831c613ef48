#include "handlers/backend/http1/round_trip.h"

#include "core/io/no_handler.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

using namespace std::chrono_literals;
using Kind = http::BodyRead::Kind;

// Supplies part of a body and then waits for ever, without reporting the end.
struct FakeStream final : http::Stream, backend::RoundTripObserver {
  http::BodyRead read_body(size_t /*most*/) override {
    if (body.empty()) return {Kind::wait};
    return {Kind::data, Slice::copy_of(std::exchange(body, {}))};
  }
  void send_head(http::ResponseHead& /*head*/) override {}
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice /*bytes*/) override {}
  void send_end(const http::Fields& /*trailers*/) override {}
  void abort(const http::Fault& /*fault*/) override { ADD_FAILURE(); }
  void on_answered(io::SocketPtr reusable, const http::Fields& /*trailers*/) override {
    kept = reusable != nullptr;
  }
  void on_upgraded(backend::Upgraded /*upgraded*/) override { ADD_FAILURE(); }
  void on_failed(const backend::Failure& /*failure*/) override { ADD_FAILURE(); }

  std::string_view body;
  std::optional<bool> kept;
};

class RoundTrips : public OnEachLoop {
 protected:
  // The request says that its body has 5 bytes. The server answers once it has the bytes in `sent`.
  std::optional<bool> keeps_connection_after(std::string_view sent, int status) {
    Arena arena;
    http::RequestHead request(arena);
    request.method = "POST";
    request.target = "/";
    request.framing = {.has_body = true, .content_length = 5};
    const os::SocketAddress address;
    const backend::RoundTripLimits limits{.response_timeout = 1min, .max_header = {kKiB}, .keep_alive = true};
    SocketPair pair = tcp_pair();
    FakeStream stream;
    stream.body = sent;
    const http::ResponderPtr round_trip(
        new backend::RoundTrip(*loop, stream, stream, {request, address, "a", limits},
                               loop->adopt(std::move(pair.near), io::no_handler())));
    round_trip->start();
    EXPECT_TRUE(run_until(*loop, [&] { return peek(pair.far).ends_with(sent); }));
    send_text(pair.far, concat("HTTP/1.1 ", status, " X\r\nContent-Length: 0\r\n\r\n"));
    EXPECT_TRUE(run_until(*loop, [&] { return stream.kept.has_value(); }));
    return stream.kept;
  }

  static std::string peek(const os::Fd& socket) {
    std::string text(kKiB, '\0');
    text.resize(std::max<ssize_t>(recv(socket.get(), text.data(), text.size(), MSG_PEEK), 0));
    return text;
  }
};

TEST_P(RoundTrips, AnAnswerToTheLastByteKeepsTheConnectionThoughTheEndIsNotYetKnown) {
  EXPECT_EQ(keeps_connection_after("abcde", 204), true);
}

TEST_P(RoundTrips, ARefusalBeforeTheLastByteClosesTheConnection) {
  EXPECT_EQ(keeps_connection_after("abcd", 413), false);
}

INSTANTIATE_TEST_SUITE_P(Loops, RoundTrips, all_loops(), loop_name);

}  // namespace
}  // namespace proxyd::test
