#include "services/redis/connection.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <future>

#include "core/os/socket_address.h"

namespace proxyd::redis {
namespace {

using namespace std::chrono_literals;

// A server on loopback that sends only what the test tells it to.
class RedisConnection : public testing::Test {
 protected:
  RedisConnection() : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const os::SocketAddress any_port(*os::IpAddress::parse("127.0.0.1"), 0);
    PROXYD_CHECK(bind(listener_.get(), any_port.get(), any_port.size()) == 0 &&
                 listen(listener_.get(), 8) == 0);
    server_.host = "localhost";
    server_.port = os::SocketAddress::local_of(listener_.get())->port();
  }

  std::future<Result<Connection>> begin(const Options& options) {
    auto opening =
        std::async(std::launch::async, [this, options] { return Connection::open(server_, options); });
    peer_.reset(accept(listener_.get(), nullptr, nullptr));
    return opening;
  }
  Connection open(const Options& options = {}) {
    auto opening = begin(options);
    say("+PONG\r\n");
    return std::move(*opening.get());
  }
  void say(std::string_view bytes) const {
    EXPECT_EQ(send(peer_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
              static_cast<ssize_t>(bytes.size()));
  }

  config::RedisServer server_;

 private:
  os::Fd listener_;
  os::Fd peer_;
};

TEST_F(RedisConnection, AMessageThatIsLateLeavesItUsable) {
  Connection connection = open();
  ASSERT_TRUE(connection.send({"SUBSCRIBE", "news"}));
  say("*2\r\n$4\r\nnews\r\n$3\r\na");
  EXPECT_FALSE(connection.receive(10ms)->has_value());
  say("bc\r\n:7\r\n");
  EXPECT_EQ(connection.receive(60s)->value().field("news"), "abc");
  EXPECT_EQ(connection.receive(60s)->value().integer, 7);
  EXPECT_TRUE(connection.check_primary());
}

TEST_F(RedisConnection, AServerThatIsSilentTimesOut) {
  const Result<Connection> connection = Connection::open(server_, {.timeout = 20ms});
  ASSERT_FALSE(connection);
  EXPECT_EQ(connection.error().code, ETIMEDOUT);
  EXPECT_TRUE(connection.error().message.ends_with("no answer in 20 ms"));
}

TEST_F(RedisConnection, AnInterruptEndsEveryWaitForGood) {
  const Options options{.timeout = 1h, .interrupt = *Interrupt::create()};
  Connection connection = open(options);
  say("+early\r\n");
  server_.tls = true;
  auto opening = std::async(std::launch::async, [&] { return Connection::open(server_, options); });
  EXPECT_EQ(opening.wait_for(10ms), std::future_status::timeout);
  options.interrupt->trigger();
  EXPECT_EQ(opening.get().error().code, ECANCELED);
  EXPECT_EQ(connection.execute({"PING"}).error().code, ECANCELED);
  EXPECT_EQ(Connection::open(server_, options).error().code, ECANCELED);
}

TEST_F(RedisConnection, AReplyIsBoundedInBytesAndInElements) {
  const std::string text(3000, 'x');
  for (const std::string& large : {"$9000\r\n" + text + text, std::string("*2000000000\r\n")}) {
    Connection connection = open({.max_reply = {4096}});
    for (int count = 0; count < 3; ++count) {
      say("+" + text + "\r\n");
      EXPECT_EQ(connection.execute({"GET", "k"})->text, text);
    }
    say(large);
    EXPECT_EQ(connection.execute({"GET", "k"}).error().code, EMSGSIZE);
  }
}

TEST_F(RedisConnection, OnlyReadonlyAmongErrorRepliesIsAFailure) {
  Connection connection = open();
  say("-ERR no\r\n-READONLY a \x1b replica\r\n");
  EXPECT_TRUE(connection.execute({"GET"})->is_error());
  const Result<Value> refused = connection.execute({"SET", "k", "v"});
  EXPECT_EQ(refused.error().code, ESTALE);
  EXPECT_EQ(refused.error().message.find('\x1b'), std::string::npos);
}

}  // namespace
}  // namespace proxyd::redis
