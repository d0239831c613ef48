#include "handlers/backend/fetch.h"

#include "core/io/no_handler.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

using namespace std::chrono_literals;
using Kind = http::BodyRead::Kind;

// Gives some of a body and then nothing, not even its end.
struct Asker final : http::Stream, backend::AttemptObserver {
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
  void on_upgraded(io::SocketPtr /*socket*/, Slice /*early*/) override { ADD_FAILURE(); }
  void on_failed(const backend::Failure& /*failure*/) override { ADD_FAILURE(); }

  std::string_view body;
  std::optional<bool> kept;
};

class Fetches : public OnEachLoop {
 protected:
  // The request says that its body has 5 bytes. The server answers once it has those that were `sent`.
  std::optional<bool> keeps_connection_after(std::string_view sent, int status) {
    Arena arena;
    http::RequestHead request(arena);
    request.method = "POST";
    request.target = "/";
    request.framing = {.has_body = true, .content_length = 5};
    const os::SocketAddress address;
    const backend::AttemptLimits limits{.response_timeout = 1min, .max_header = {kKiB}, .keep_alive = true};
    SocketPair pair = tcp_pair();
    Asker asker;
    asker.body = sent;
    const http::ResponderPtr fetch(new backend::Fetch(*loop, asker, asker, {request, address, "a", limits},
                                                      loop->adopt(std::move(pair.near), io::no_handler())));
    fetch->start();
    EXPECT_TRUE(run_until(*loop, [&] { return peek(pair.far).ends_with(sent); }));
    send_text(pair.far, concat("HTTP/1.1 ", status, " X\r\nContent-Length: 0\r\n\r\n"));
    EXPECT_TRUE(run_until(*loop, [&] { return asker.kept.has_value(); }));
    return asker.kept;
  }

  static std::string peek(const os::Fd& socket) {
    std::string text(kKiB, '\0');
    text.resize(std::max<ssize_t>(recv(socket.get(), text.data(), text.size(), MSG_PEEK), 0));
    return text;
  }
};

TEST_P(Fetches, AnAnswerToTheLastByteKeepsTheConnectionThoughTheEndIsNotYetKnown) {
  EXPECT_EQ(keeps_connection_after("abcde", 204), true);
}

TEST_P(Fetches, ARefusalBeforeTheLastByteClosesIt) { EXPECT_EQ(keeps_connection_after("abcd", 413), false); }

INSTANTIATE_TEST_SUITE_P(Loops, Fetches, both_loops(), loop_name);

}  // namespace
}  // namespace proxyd::test
