#include "handlers/backend/connection_pool.h"

#include <gtest/gtest.h>

#include <vector>

#include "support/fake_clock_loop.h"

namespace proxyd::backend {
namespace {

// A socket that adds its number to `closed` when it is closed.
class NumberedSocket final : public io::Socket {
 public:
  NumberedSocket(int number, std::vector<int>& closed) : number_(number), closed_(closed) {}

  void receive(size_t /*most*/) override {}
  bool may_have_input() const override { return false; }
  void watch_hangup() override {}
  void flush() override {}
  size_t send_room(size_t wanted) override { return wanted; }
  void end_output() override {}
  void reset_on_close() override {}
  uint64_t bytes_delivered() const override { return 0; }
  os::Fd detach() override { return {}; }

 private:
  void close() override {
    closed_.push_back(number_);
    delete this;
  }

  int number_;
  std::vector<int>& closed_;
};

TEST(IdleConnections, TheOldestIsClosedPast8192) {
  std::vector<int> closed;
  test::FakeClockLoop loop;
  ConnectionPool pool(loop);
  const auto put = [&](int number) {
    pool.put(io::SocketPtr(new NumberedSocket(number, closed)), std::chrono::seconds(1));
  };
  for (int number = 1; number <= 8192; ++number) put(number);
  EXPECT_TRUE(closed.empty());
  put(8193);
  EXPECT_EQ(closed, std::vector{1});

  pool.take().reset();
  put(8194);
  EXPECT_EQ(closed, (std::vector{1, 8193}));
  put(8195);
  EXPECT_EQ(closed, (std::vector{1, 8193, 2}));
}

}  // namespace
}  // namespace proxyd::backend
