#include "handlers/backend/http1/threaded_round_trip.h"

#include <deque>

#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

using namespace std::chrono_literals;

// Both ends of one request: the stream that asks, and the server's socket.
struct Crossing final : http::Stream, backend::ThreadedRoundTripObserver {
  http::BodyRead read_body(size_t most) override {
    if (upload.empty()) return {http::BodyRead::Kind::end};
    return {http::BodyRead::Kind::data, upload.take_front(most)};
  }
  void send_head(http::ResponseHead& head) override { status = head.status; }
  size_t credit(size_t wanted) override { return has_credit ? wanted : 0; }
  void send_data(Slice bytes) override {
    download += bytes.view();
    largest_piece = std::max(largest_piece, bytes.size());
  }
  void send_end(const http::Fields& /*trailers*/) override { ADD_FAILURE(); }
  void abort(const http::Fault& /*fault*/) override { ADD_FAILURE(); }
  void on_connection_free(backend::Detached /*connection*/) override { is_connection_free = true; }
  void on_answered(io::SocketPtr /*reusable*/, const http::Fields& /*trailers*/) override {
    is_answered = true;
  }
  void on_upgraded(backend::Upgraded /*upgraded*/) override { ADD_FAILURE(); }
  void on_failed(const backend::Failure& failure) override { ADD_FAILURE() << failure.fault.cause; }

  // Reads and writes as much as the kernel allows. The answer waits for the request to begin.
  void serve() {
    std::array<char, 64 * kKiB> buffer;
    for (ssize_t count = 0; (count = recv(server.get(), buffer.data(), buffer.size(), 0)) > 0;)
      request.append(buffer.data(), count);
    if (request.empty()) return;
    answer.erase(0, std::max<ssize_t>(send(server.get(), answer.data(), answer.size(), MSG_NOSIGNAL), 0));
  }

  Slice upload;
  std::string answer;  // what the server has yet to send
  bool has_credit = true;

  os::Fd server;
  std::string request;
  int status = 0;
  std::string download;
  size_t largest_piece = 0;
  bool is_connection_free = false;
  bool is_answered = false;
  http::ResponderPtr round_trip;
};

std::string answer_with(std::string_view body) {
  return concat("HTTP/1.1 200 OK\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
}

class ThreadedRoundTrips : public testing::Test {
 protected:
  ThreadedRoundTrips() {
    memory.set_limit({16 * kMiB});
    context.blocks.draw_on(memory);
    context.blocks.restock();
  }

  ~ThreadedRoundTrips() override {
    loop->call([this] { crossings.clear(); });
    EXPECT_TRUE(until([&] { return pool.busy() == 0; }));
    context.blocks.stock()->resize(0);
    EXPECT_TRUE(until([&] { return block_bytes_in_use() == 0; }))
        << "a block did not come back to the worker";
  }

  Crossing& begin(std::string answer, std::string_view upload = {}) {
    Crossing& crossing = crossings.emplace_back();
    crossing.answer = std::move(answer);
    crossing.upload = Slice::copy_of(upload);
    Arena arena;
    http::RequestHead request(arena);
    request.method = "POST";
    request.target = "/";
    if (!upload.empty()) request.framing = {.has_body = true, .content_length = upload.size()};
    const os::SocketAddress address;
    const backend::RoundTripLimits limits{
        .response_timeout = 1min, .thread_timeout = 1min, .max_header = {kKiB}, .keep_alive = true};
    SocketPair pair = unix_pair();
    crossing.server = std::move(pair.far);
    crossing.round_trip.reset(new backend::ThreadedRoundTrip(*loop, context, crossing, crossing,
                                                             {request, address, "a", limits},
                                                             {std::move(pair.near), nullptr}, {0, true}));
    crossing.round_trip->start();
    return crossing;
  }

  bool until(const std::function<bool()>& condition) {
    return run_until(*loop, [&] {
      for (Crossing& crossing : crossings) crossing.serve();
      return condition();
    });
  }
  bool until_all_are_answered() {
    return until([&] { return std::ranges::all_of(crossings, &Crossing::is_answered); });
  }

  const std::string body = patterned(kMiB + 123);
  std::unique_ptr<io::Loop> loop = std::move(*io::make_epoll_loop());
  spool::MemoryBudget memory;
  io::ThreadPool pool{*loop, "backend", {.max_threads = 16}};
  backend::TransportContext context{pool, {}, backend::BlockLender(*loop)};
  std::deque<Crossing> crossings;
};

TEST_F(ThreadedRoundTrips, ALargeResponseCrossesInLentBlocks) {
  const Crossing& crossing = begin(answer_with(body));
  ASSERT_TRUE(until_all_are_answered());
  EXPECT_TRUE(crossing.download == body);
  EXPECT_GT(crossing.largest_piece, 2 * backend::ThreadBridge::kCopySize);
  EXPECT_TRUE(crossing.is_connection_free);
}

TEST_F(ThreadedRoundTrips, SmallChunksCrossAsOnePiece) {
  std::string answer = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (size_t at = 0; at < kMiB; at += 256) answer += concat("100\r\n", body.substr(at, 256), "\r\n");
  const Crossing& crossing = begin(answer + "0\r\n\r\n");
  ASSERT_TRUE(until_all_are_answered());
  EXPECT_TRUE(crossing.download == body.substr(0, kMiB));
  EXPECT_GT(crossing.largest_piece, 2 * backend::ThreadBridge::kCopySize);
}

TEST_F(ThreadedRoundTrips, ManyThreadsShareOneBlock) {
  memory.set_limit({2 * kMiB});
  context.blocks.restock();
  for (int count = 0; count < 24; ++count) begin(answer_with(body.substr(count)));
  ASSERT_TRUE(until_all_are_answered());
  for (int count = 0; count < 24; ++count) EXPECT_TRUE(crossings[count].download == body.substr(count));
  EXPECT_LE(context.blocks.stock()->size(), 1U);
}

TEST_F(ThreadedRoundTrips, NoBlockIsLentWhileMemoryIsShort) {
  const ExternalBytes others(12 * kMiB);
  context.blocks.restock();
  const Crossing& crossing = begin(answer_with(body));
  ASSERT_TRUE(until_all_are_answered());
  EXPECT_TRUE(crossing.download == body);
  EXPECT_LT(crossing.largest_piece, 2 * backend::ThreadBridge::kCopySize);
}

TEST_F(ThreadedRoundTrips, AStreamWithoutCreditStopsItsThreadAndHoldsNoBlock) {
  memory.set_limit({2 * kMiB});
  context.blocks.restock();
  Crossing& slow = begin(answer_with(body));
  slow.has_credit = false;
  ASSERT_TRUE(until([&] { return !slow.download.empty(); }));
  const Crossing& fast = begin(answer_with(body));
  ASSERT_TRUE(until([&] { return fast.is_answered; }));
  EXPECT_GT(fast.largest_piece, 2 * backend::ThreadBridge::kCopySize);
  EXPECT_LT(slow.download.size(), 2 * kBulkSize);
  slow.has_credit = true;
  slow.round_trip->on_credit();
  ASSERT_TRUE(until_all_are_answered());
  EXPECT_TRUE(slow.download == body);
}

TEST_F(ThreadedRoundTrips, ALargeUploadArrivesWholeWithOrWithoutBlocks) {
  for (const uint64_t limit : {16 * kMiB, kMiB}) {
    memory.set_limit({limit});
    context.blocks.restock();
    Crossing& crossing = begin("", body);
    ASSERT_TRUE(
        until([&] { return crossing.request.size() > body.size() && crossing.request.ends_with(body); }));
    crossing.answer = answer_with("thanks");
    ASSERT_TRUE(until_all_are_answered());
    EXPECT_EQ(crossing.download, "thanks");
  }
}

// The fixture checks that the blocks come back.
TEST_F(ThreadedRoundTrips, CancellingInMidBodyFreesTheThreads) {
  for (int count = 0; count < 8; ++count) begin(answer_with(body), count % 2 == 0 ? body : "");
  ASSERT_TRUE(until([&] { return !crossings.back().download.empty(); }));
  for (Crossing& crossing : crossings) crossing.round_trip.reset();
  EXPECT_TRUE(until([&] { return pool.busy() == 0; }));
}

TEST_F(ThreadedRoundTrips, AnUnusedStockIsFreed) {
  EXPECT_GT(block_bytes_in_use(), 0U);
  EXPECT_TRUE(until([] { return block_bytes_in_use() == 0; }));
}

}  // namespace
}  // namespace proxyd::test
