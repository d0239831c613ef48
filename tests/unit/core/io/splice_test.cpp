#include <sys/time.h>

#include <csignal>

#include "core/io/no_handler.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

// Passes all that one socket receives to another, by splice where it can.
struct Relay final : io::SocketHandler {
  io::SpliceTarget offer_splice() override { return {to.get(), kGiB}; }
  void on_spliced(size_t count, Slice rest) override {
    spliced += count;
    on_received(std::move(rest));
  }
  void on_received(Slice bytes) override {
    to->output().append(std::move(bytes));
    to->flush();
    from->receive(kBulkSize);
  }
  void on_input_ended() override {}
  void on_receive_failed(int error) override { ADD_FAILURE() << error; }
  void on_drained() override {}
  void on_send_failed(int /*error*/) override {}

  io::SocketPtr from;
  io::SocketPtr to;
  size_t spliced = 0;
};

// Passes on a body of a known size, and notes whether it could tell that more came after it.
struct SizedRelay final : io::SocketHandler {
  io::SpliceTarget offer_splice() override { return {to.get(), left}; }
  void on_spliced(size_t count, Slice rest) override { note(count + rest.size()); }
  void on_received(Slice bytes) override { note(bytes.size()); }
  void on_input_ended() override {}
  void on_receive_failed(int error) override { ADD_FAILURE() << error; }
  void on_drained() override {}
  void on_send_failed(int /*error*/) override {}

  void note(size_t count) {
    if (count >= left) {
      saw_excess = count > left || from->may_have_input();
    } else {
      left -= count;
      from->receive(kBulkSize);
    }
  }

  io::SocketPtr from;
  io::SocketPtr to;
  size_t left = 0;
  std::optional<bool> saw_excess;
};

// While this lives, system calls keep finding a signal pending, as one does when its process is stopped.
class Interruptions {
 public:
  Interruptions() : saved_(std::signal(SIGALRM, [](int /*number*/) {})) { repeat_every({.tv_usec = 200}); }
  ~Interruptions() {
    repeat_every({});
    static_cast<void>(std::signal(SIGALRM, saved_));
  }

 private:
  static void repeat_every(timeval period) {
    const itimerval timer{.it_interval = period, .it_value = period};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }

  sighandler_t saved_;
};

using Splicing = OnEachLoop;

TEST_P(Splicing, ASpliceThatASignalCutsShortIsNotTakenForAFullSocket) {
  SocketPair source = unix_pair();
  SocketPair sink = tcp_pair();
  Relay relay;
  relay.from = loop->adopt(std::move(source.near), relay);
  relay.to = loop->adopt(std::move(sink.near), io::no_handler());
  relay.from->receive(kBulkSize);
  const std::string text = patterned(48 * kKiB);
  const Interruptions interruptions;
  for (int round = 0; round < 300; ++round) {
    // The kernel looks for signals between the pieces.
    for (size_t at = 0; at < text.size(); at += kKiB) send_text(source.far, text.substr(at, kKiB));
    std::string arrived(text.size(), '\0');
    size_t size = 0;
    ASSERT_TRUE(run_until(*loop, [&] {
      size += std::max<ssize_t>(recv(sink.far.get(), &arrived[size], text.size() - size, 0), 0);
      return size == text.size();
    }));
    ASSERT_TRUE(arrived == text);
  }
  EXPECT_GT(relay.spliced, 0U);
}

TEST_P(Splicing, BytesPastABodyAreSeenEvenIfThePipeFillsAtItsEnd) {
  // Each piece takes one of the pipe's 256 buffers, or two if it straddles a page.
  for (size_t pieces = 200; pieces <= 256; ++pieces) {
    SocketPair source = unix_pair();
    SocketPair sink = tcp_pair();
    for (size_t piece = 0; piece <= pieces; ++piece) send_text(source.far, "x");
    SizedRelay relay;
    relay.left = pieces;
    relay.from = loop->adopt(std::move(source.near), relay);
    relay.to = loop->adopt(std::move(sink.near), io::no_handler());
    relay.from->receive(kBulkSize);
    ASSERT_TRUE(run_until(*loop, [&] { return relay.saw_excess.has_value(); }));
    EXPECT_EQ(relay.saw_excess, true) << pieces;
  }
}

INSTANTIATE_TEST_SUITE_P(Loops, Splicing, both_loops(), loop_name);

}  // namespace
}  // namespace proxyd::test
