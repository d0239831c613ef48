#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <random>

#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

// Records what a socket says, and receives again unless told otherwise.
struct Peer final : io::SocketHandler {
  void on_connected(int error) override { connected = error; }
  void on_received(Slice bytes) override {
    EXPECT_LE(bytes.size(), most);
    input += bytes.view();
    ++deliveries;
    if (keep_receiving) socket->receive(most);
    if (after_input) after_input();
  }
  void on_input_ended() override { ended = true; }
  void on_receive_failed(int error) override { receive_error = error; }
  void on_drained() override {
    ++drains;
    if (after_drain) after_drain();
  }
  void on_send_failed(int error) override { send_error = error; }
  void on_hangup(bool reset) override { hangups += reset ? "R" : "F"; }

  void receive() const { socket->receive(most); }
  void send(std::string_view bytes) const {
    socket->output().append(bytes);
    socket->flush();
  }

  io::SocketPtr socket;
  size_t most = kBulkSize;
  bool keep_receiving = true;
  std::function<void()> after_input;
  std::function<void()> after_drain;
  int connected = -1;
  std::string input;
  std::string hangups;
  int deliveries = 0;
  int drains = 0;
  bool ended = false;
  int receive_error = 0;
  int send_error = 0;
};

class Sockets : public OnEachLoop {
 protected:
  // Gives `near` to `a`, and returns the other end.
  os::Fd open(SocketPair pair = tcp_pair()) {
    a.socket = loop->adopt(std::move(pair.near), a);
    return std::move(pair.far);
  }
  void adopt_as_b(os::Fd fd) { b.socket = loop->adopt(std::move(fd), b); }
  bool until(const std::function<bool()>& condition) { return run_until(*loop, condition); }

  Peer a;
  Peer b;
};

constexpr std::array kPairMakers{tcp_pair, unix_pair};
constexpr size_t kMoreThanBuffers = 12 * kMiB;

bool becomes_readable(const os::Fd& fd) {
  pollfd request{.fd = fd.get(), .events = POLLIN};
  return poll(&request, 1, 10'000) == 1;
}

TEST_P(Sockets, DeliversOncePerReceiveAndNeverInsideTheCall) {
  const os::Fd far = open();
  a.keep_receiving = false;
  send_text(far, "one");
  settle(*loop);
  a.receive();
  a.receive();
  EXPECT_EQ(a.deliveries, 0);
  ASSERT_TRUE(until([&] { return a.input == "one"; }));
  send_text(far, "two");
  settle(*loop);
  EXPECT_EQ(a.input, "one");
  a.receive();
  EXPECT_TRUE(until([&] { return a.input == "onetwo"; }));
}

TEST_P(Sockets, SeesAnEndThatCameWithTheLastBytes) {
  os::Fd far = open();
  send_text(far, "last");
  far.reset();
  a.receive();
  ASSERT_TRUE(until([&] { return a.ended; }));
  EXPECT_EQ(a.input, "last");
}

TEST_P(Sockets, ANewHandlerTakesOverTheReceive) {
  const os::Fd far = open();
  a.receive();
  settle(*loop);
  b.keep_receiving = false;
  a.socket->set_handler(b);
  send_text(far, "x");
  ASSERT_TRUE(until([&] { return b.input == "x"; }));
  EXPECT_EQ(a.input, "");
}

TEST_P(Sockets, SmallOutputLeavesTogetherWhenTheTurnEnds) {
  const os::Fd far = open();
  a.send("head");
  a.socket->output().link(Slice::copy_of("body"));
  a.socket->flush();
  EXPECT_EQ(a.socket->bytes_sent(), 0U);
  loop->turn(Duration::zero());
  ASSERT_TRUE(becomes_readable(far));
  std::array<char, 16> bytes{};
  EXPECT_EQ(read(far.get(), bytes.data(), bytes.size()), 8);
  EXPECT_STREQ(bytes.data(), "headbody");
  settle(*loop);
  EXPECT_EQ(a.drains, 1);
  a.socket->flush();
  EXPECT_TRUE(until([&] { return a.drains == 2 && a.socket->bytes_delivered() == 8; }));
}

TEST_P(Sockets, LargeOutputLeavesAtOnceButIsReportedLater) {
  const os::Fd far = open(unix_pair());
  a.send(patterned(40 * kKiB));
  EXPECT_EQ(a.socket->bytes_sent(), 40 * kKiB);
  EXPECT_EQ(a.drains, 0);
  EXPECT_TRUE(until([&] { return a.drains == 1; }));
}

TEST_P(Sockets, CarriesLargeTransfersBothWaysThenEnds) {
  const std::string text = patterned(kMoreThanBuffers);
  for (const auto make_pair : kPairMakers) {
    a = Peer();
    b = Peer();
    adopt_as_b(open(make_pair()));
    b.most = 16 * kKiB;
    for (const Peer* peer : {&a, &b}) {
      peer->send(text);
      peer->socket->end_output();
      peer->receive();
    }
    ASSERT_TRUE(until([&] { return a.ended && b.ended; }));
    EXPECT_TRUE(a.input == text && b.input == text);
    EXPECT_EQ(a.drains, 1);
    EXPECT_EQ(a.socket->bytes_sent(), text.size());
  }
}

TEST_P(Sockets, SendsMoreRunsThanOneCallTakes) {
  adopt_as_b(open());
  const std::string text = patterned(60'000);
  for (size_t at = 0; at < text.size(); at += 100)
    a.socket->output().link(Slice::copy_of(text.substr(at, 100)));
  a.socket->flush();
  b.receive();
  EXPECT_TRUE(until([&] { return b.input == text && a.drains == 1; }));
}

TEST_P(Sockets, SendRoomKeepsLittleInMemoryForASlowHalfClosedReader) {
  const std::string text = patterned(kMoreThanBuffers);
  for (const auto make_pair : kPairMakers) {
    a = Peer();
    b = Peer();
    adopt_as_b(open(make_pair()));
    b.socket->end_output();
    std::string_view rest = text;
    a.after_drain = [&] {
      const size_t room = a.socket->send_room(std::min(rest.size(), kBulkSize));
      if (room > 0) a.send(rest.substr(0, room));
      rest.remove_prefix(room);
    };
    a.after_drain();
    ASSERT_TRUE(until([&] {
      const uint64_t before = a.socket->bytes_sent();
      settle(*loop);
      return a.socket->bytes_sent() == before;
    }));
    EXPECT_FALSE(rest.empty());
    EXPECT_LE(a.socket->output().size(), 16 * kKiB);
    EXPECT_LE(a.socket->send_room(kBulkSize), kSmallSize);
    EXPECT_LT(a.socket->bytes_delivered(), a.socket->bytes_sent());
    b.receive();
    ASSERT_TRUE(until([&] { return b.input.size() == text.size(); }));
    EXPECT_TRUE(b.input == text);
  }
}

TEST_P(Sockets, ABusySocketGetsTwoDeliveriesATurnAndOthersAreServed) {
  const os::Fd busy = open(unix_pair());
  SocketPair quiet = unix_pair();
  adopt_as_b(std::move(quiet.near));
  a.most = kSmallSize;
  a.receive();
  b.receive();
  settle(*loop);
  send_text(busy, patterned(16 * kSmallSize));
  send_text(quiet.far, "x");
  loop->turn(std::chrono::seconds(10));
  EXPECT_EQ(a.deliveries, 2);
  EXPECT_EQ(b.input, "x");
  while (a.deliveries < 16) {
    const int before = a.deliveries;
    loop->turn(std::chrono::seconds(10));
    ASSERT_TRUE(a.deliveries == before + 1 || a.deliveries == before + 2);
  }
}

TEST_P(Sockets, ReportsAResetToReceiverAndSender) {
  os::Fd far = open();
  a.receive();
  a.socket->watch_hangup();
  a.send(std::string(kMoreThanBuffers, 'x'));
  settle(*loop);
  close_with_reset(far);
  ASSERT_TRUE(until([&] { return a.receive_error != 0 && a.send_error != 0 && !a.hangups.empty(); }));
  EXPECT_EQ(a.receive_error, ECONNRESET);
  EXPECT_EQ(a.hangups, "R");
  EXPECT_TRUE(a.socket->output().empty());
  a.send_error = 0;
  a.send("more");
  EXPECT_TRUE(until([&] { return a.send_error != 0 && a.socket->output().empty(); }));
}

TEST_P(Sockets, AfterAFailedSendInputArrivesAndDoesNotEndCleanly) {
  os::Fd far = open();
  send_text(far, "early answer");
  close_with_reset(far);
  a.after_drain = [&] { a.send("x"); };
  a.send("x");
  ASSERT_TRUE(until([&] { return a.send_error != 0; }));
  a.receive();
  ASSERT_TRUE(until([&] { return a.receive_error != 0 || a.ended; }));
  EXPECT_EQ(a.input, "early answer");
  EXPECT_EQ(a.receive_error, ECONNRESET);
}

TEST_P(Sockets, ReportsAnEarlierFinAndALaterResetOnceEach) {
  os::Fd far = open();
  send_text(far, "unread");
  shutdown(far.get(), SHUT_WR);
  settle(*loop);
  EXPECT_EQ(a.hangups, "");
  a.socket->watch_hangup();
  ASSERT_TRUE(until([&] { return a.hangups == "F"; }));
  close_with_reset(far);
  ASSERT_TRUE(until([&] { return a.hangups == "FR"; }));
  settle(*loop);
  EXPECT_EQ(a.hangups, "FR");
}

TEST_P(Sockets, ResetOnCloseIsNoCleanEnd) {
  adopt_as_b(open());
  b.receive();
  a.socket->reset_on_close();
  a.socket.reset();
  EXPECT_TRUE(until([&] { return b.receive_error == ECONNRESET; }));
}

TEST_P(Sockets, ClosingWithOperationsInFlightIsSilentAndPrompt) {
  const os::Fd far = open();
  a.receive();
  a.socket->watch_hangup();
  settle(*loop);
  a.send("dropped");
  a.socket.reset();
  loop->turn(Duration::zero());
  ASSERT_TRUE(becomes_readable(far));
  char byte = 0;
  EXPECT_EQ(read(far.get(), &byte, 1), 0);
  settle(*loop);
  EXPECT_TRUE(a.drains == 0 && !a.ended && a.receive_error == 0 && a.hangups.empty());
}

TEST_P(Sockets, ACallbackMayCloseASocketWhoseEventIsInTheSameBatch) {
  const os::Fd far = open(unix_pair());
  SocketPair second = unix_pair();
  adopt_as_b(std::move(second.near));
  a.after_input = b.after_input = [&] {
    a.socket.reset();
    b.socket.reset();
  };
  a.receive();
  b.receive();
  send_text(far, "x");
  send_text(second.far, "x");
  settle(*loop);
  EXPECT_EQ(a.deliveries + b.deliveries, 1);
}

TEST_P(Sockets, DestroyingTheLoopReleasesEverything) {
  const os::Fd far = open();
  a.receive();
  a.socket->watch_hangup();
  a.send(std::string(kMoreThanBuffers, 'x'));
  settle(*loop);
  a.socket.reset();
  loop.reset();
  EXPECT_EQ(block_bytes_in_use(), 0U);
}

TEST_P(Sockets, ServesMoreReadySocketsThanThereAreBuffers) {
  const size_t idle_bytes = block_bytes_in_use();
  std::deque<Peer> peers(400);
  std::vector<os::Fd> far_ends;
  for (Peer& peer : peers) {
    SocketPair pair = unix_pair();
    peer.socket = loop->adopt(std::move(pair.near), peer);
    peer.receive();
    far_ends.push_back(std::move(pair.far));
  }
  settle(*loop);
  EXPECT_EQ(block_bytes_in_use(), idle_bytes);
  for (const os::Fd& fd : far_ends) send_text(fd, "ping");
  // Dropping an acceptor enters the ring, which completes receives that no one has yet reaped.
  for (int round = 0; round < 20 && GetParam() != "poll"; ++round) {
    const Listener listener;
    struct : io::AcceptHandler {
      void on_accepted(os::Fd /*socket*/) override {}
      void on_accept_failed(int /*error*/) override {}
    } handler;
    loop->accept(listener.fd.get(), handler)->resume();
  }
  for (Peer& peer : peers) {
    peer.send("po");
    peer.socket->output().link(Slice::copy_of("ng"));
  }
  EXPECT_TRUE(until([&] {
    return std::ranges::all_of(peers,
                               [](const Peer& peer) { return peer.input == "ping" && peer.drains == 1; });
  }));
  for (const os::Fd& fd : far_ends) {
    std::array<char, 8> bytes{};
    ASSERT_EQ(read(fd.get(), bytes.data(), bytes.size()), 4);
    EXPECT_STREQ(bytes.data(), "pong");
  }
}

// The reader comes and goes, so the socket sometimes has room for a whole range and sometimes fills.
TEST_P(Sockets, SendsAFileBehindItsEarlierOutput) {
  std::string content(kMoreThanBuffers, '\0');
  std::ranges::generate(content,
                        [random = std::minstd_rand(1)]() mutable { return static_cast<char>(random()); });
  const os::Fd file(memfd_create("content", MFD_CLOEXEC));
  ASSERT_EQ(write(file.get(), content.data(), content.size()), static_cast<ssize_t>(content.size()));
  for (const auto make_pair : kPairMakers) {
    b.input.clear();
    adopt_as_b(open(make_pair()));
    b.receive();
    a.socket->output().append("head");
    size_t sent = 0;
    const auto send_more = [&] {
      const bool waits_for_reader = sent > content.size() / 2 && b.input.size() < sent;
      if (!waits_for_reader) sent += a.socket->send_file(file.get(), sent, content.size() - sent).value_or(0);
      a.socket->flush();
      return b.input.size() == content.size() + 4;
    };
    ASSERT_TRUE(until(send_more));
    EXPECT_TRUE(b.input == "head" + content);
    EXPECT_EQ(a.socket->send_file(file.get(), content.size(), 1), std::nullopt);
  }
}

TEST_P(Sockets, ADetachedDescriptorCanBeAdoptedAgain) {
  const os::Fd far = open();
  os::Fd fd = a.socket->detach();
  ASSERT_TRUE(fd);
  adopt_as_b(std::move(fd));
  a.socket.reset();
  b.receive();
  send_text(far, "x");
  ASSERT_TRUE(until([&] { return b.input == "x"; }));
  EXPECT_EQ(static_cast<bool>(b.socket->detach()), loop->name() != "io_uring");
}

TEST_P(Sockets, ConnectsAndThenDoesWhatWasAskedMeanwhile) {
  const Listener listener;
  a.socket = loop->connect(listener.address, a);
  a.send("hello");
  a.receive();
  EXPECT_EQ(a.connected, -1);
  ASSERT_TRUE(until([&] { return a.connected == 0; }));
  ASSERT_TRUE(becomes_readable(listener.fd));
  adopt_as_b(listener.take());
  b.receive();
  b.send("welcome");
  EXPECT_TRUE(until([&] { return b.input == "hello" && a.input == "welcome"; }));
}

TEST_P(Sockets, ReportsARefusedConnection) {
  const Listener listener;
  shutdown(listener.fd.get(), SHUT_RD);
  a.socket = loop->connect(listener.address, a);
  EXPECT_TRUE(until([&] { return a.connected == ECONNREFUSED; }));
}

TEST_P(Sockets, ReportsAFullUnixBacklog) {
  const std::string path = testing::TempDir() + "proxyd-backlog-" + std::to_string(getpid());
  const Listener listener(*os::SocketAddress::from_path(path), 0);
  a.socket = loop->connect(listener.address, a);
  b.socket = loop->connect(listener.address, b);
  std::filesystem::remove(path);
  EXPECT_TRUE(until([&] { return a.connected == 0 && b.connected == EAGAIN; }));
}

TEST_P(Sockets, ReportsALackOfDescriptors) {
  const Listener listener;
  {
    const NoDescriptorsLeft shortage;
    a.socket = loop->connect(listener.address, a);
  }
  EXPECT_TRUE(until([&] { return a.connected == EMFILE; }));
}

INSTANTIATE_TEST_SUITE_P(Loops, Sockets, all_loops(), loop_name);

}  // namespace
}  // namespace proxyd::test
