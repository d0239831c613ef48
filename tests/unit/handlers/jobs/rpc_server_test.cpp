#include "handlers/jobs/rpc/rpc_server.h"

#include <gtest/gtest.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <map>

#include "core/base/units.h"
#include "core/os/socket_pair.h"
#include "handlers/jobs/rpc/messages.h"
#include "handlers/jobs/rpc/runner_socket.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::jobs {
namespace {

// Each request names its own queue, and is held until the test replies to it.
class LargeBodies : public testing::Test, public JobApi {
 protected:
  static constexpr uint64_t kAllowed = 64 * kMiB;

  void perform(std::string_view queue, Operation /*operation*/, Done done) override {
    held_.emplace(queue, std::move(done));
  }

  // Returns once the server has read all that it is willing to.
  os::Fd send_request(std::string_view queue, const Operation& operation, uint64_t announced = 0,
                      size_t sent = 0) {
    os::Fd connection = std::move(*connect_to_runner(runner_socket_.first.get()));
    test::send_text(connection, encode_request(queue, operation, announced));
    EXPECT_TRUE(test::run_until(*loop_, [&] {
      int unread = 0;
      return ioctl(connection.get(), SIOCOUTQ, &unread) == 0 && unread == 0;
    }));
    if (sent > 0) test::send_text(connection, std::string(sent, 'x'));
    test::settle(*loop_);
    return connection;
  }

  os::Fd submit(std::string_view queue, size_t size) { return send_request(queue, op::Submit{}, size, size); }
  os::Fd get(std::string_view queue) { return send_request(queue, op::Get{.with_answer = true}); }

  // Sends a reply that the client never reads.
  void answer(const std::string& queue, size_t size) {
    Reply reply;
    reply.jobs.emplace_back().content.body.resize(size);
    held_.at(queue)(std::move(reply));
  }

  bool arrives(const std::string& queue) {
    return test::run_until(*loop_, [&] { return held_.contains(queue); });
  }

  std::unique_ptr<io::Loop> loop_ = std::move(*io::make_epoll_loop());
  os::SocketPair runner_socket_ =
      std::move(*os::SocketPair::make(SOCK_DGRAM, "cannot make the runner socket"));
  std::map<std::string, Done, std::less<>> held_;
  RpcServer server_{*loop_, os::share(std::move(runner_socket_.second)), *this};
};

TEST_F(LargeBodies, OfRequestsWaitPast64MiB) {
  constexpr size_t kLarge = 20 * kKiB;
  os::Fd unfinished = send_request("unfinished", op::Submit{}, kAllowed - kLarge);
  os::Fd at = submit("at", kLarge);
  ASSERT_TRUE(arrives("at"));
  answer("at", 0);
  test::settle(*loop_);

  const os::Fd past = submit("past", kLarge + 1);
  const os::Fd small = submit("small", 16 * kKiB);
  ASSERT_TRUE(arrives("small"));
  EXPECT_FALSE(held_.contains("past"));
  unfinished.reset();
  EXPECT_TRUE(arrives("past"));
}

TEST_F(LargeBodies, OfRequestsAreAdmittedRoundRobinByClient) {
  constexpr size_t kLarge = 20 * kKiB;
  std::vector<os::Fd> greedy;
  greedy.reserve(9);
  for (int count = 0; count < 9; ++count)
    greedy.push_back(send_request("greedy", op::Submit{.client = 1}, kAllowed / 4));
  const os::Fd modest = send_request("modest", op::Submit{.client = 2}, kLarge, kLarge);
  EXPECT_FALSE(held_.contains("modest"));
  greedy.erase(greedy.begin(), greedy.begin() + 2);
  EXPECT_TRUE(arrives("modest"));
}

TEST_F(LargeBodies, OfRepliesWaitPast64MiB) {
  constexpr size_t kClaimedUntilKnown = 8 * kMiB;
  os::Fd unread = get("unread");
  ASSERT_TRUE(arrives("unread"));
  answer("unread", kAllowed - kClaimedUntilKnown);
  const os::Fd at = get("at");
  ASSERT_TRUE(arrives("at"));

  const os::Fd past = get("past");
  const os::Fd status = send_request("status", op::Get{});
  const os::Fd incoming = submit("incoming", 20 * kKiB);
  ASSERT_TRUE(arrives("status") && arrives("incoming"));
  EXPECT_FALSE(held_.contains("past"));
  unread.reset();
  EXPECT_TRUE(arrives("past"));
}

TEST_F(LargeBodies, DoNotHoldUpClosingIfTheirReadersCanResume) {
  const op::Get resumable{.with_answer = true, .can_resume = true};
  const os::Fd begun = send_request("begun", resumable);
  const os::Fd later = send_request("later", resumable);
  const os::Fd owed = submit("owed", 1);
  ASSERT_TRUE(arrives("begun") && arrives("later") && arrives("owed"));
  answer("begun", 8 * kMiB);
  bool is_closed = false;
  server_.close([&] { is_closed = true; });
  answer("later", 8 * kMiB);
  test::settle(*loop_);
  EXPECT_FALSE(is_closed);
  answer("owed", 0);
  EXPECT_TRUE(test::run_until(*loop_, [&] { return is_closed; }));
}

}  // namespace
}  // namespace proxyd::jobs
