#include "services/dns/resolver.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/base/text.h"

namespace proxyd::dns {
namespace {

std::string list_of(const std::vector<os::IpAddress>& addresses) {
  std::string text;
  for (const os::IpAddress& address : addresses) text += concat(address.to_string(), ' ');
  return text;
}

TEST(HostsFile, GathersEveryLineOfAName) {
  const HostsFile hosts("# 127.0.0.9 app\n127.0.0.2\tApp  web. # db\r\nnonsense app\n\n ::1 app\r");
  EXPECT_EQ(list_of(hosts.find("app")), "127.0.0.2 ::1 ");
  EXPECT_EQ(list_of(hosts.find("web")), "127.0.0.2 ");
  EXPECT_EQ(list_of(hosts.find("web.")), "127.0.0.2 ");
  EXPECT_EQ(list_of(hosts.find("db")), "");
}

TEST(HostsFile, AlwaysKnowsLocalhost) {
  EXPECT_EQ(list_of(HostsFile().find("localhost")), "127.0.0.1 ::1 ");
  EXPECT_EQ(list_of(HostsFile().find("app.localhost")), "127.0.0.1 ::1 ");
  EXPECT_EQ(list_of(HostsFile("::1 localhost").find("localhost")), "::1 ");
}

// The only name server is a socket that the test owns, which rejects every query.
class ResolverTest : public testing::Test {
 protected:
  ResolverTest() {
    const os::SocketAddress any_port(*os::IpAddress::parse("127.0.0.1"), 0);
    EXPECT_EQ(bind(name_server_.get(), any_port.get(), any_port.size()), 0);
    // The socket is connected to itself, so the kernel rejects datagrams from any other sender.
    const os::SocketAddress own = *os::SocketAddress::local_of(name_server_.get());
    EXPECT_EQ(connect(name_server_.get(), own.get(), own.size()), 0);
    servers_ = {{"127.0.0.1", own.port()}};
  }
  ~ResolverTest() override { std::filesystem::remove(path_); }

  NameAnswer look_up(const std::string& name) {
    std::optional<NameAnswer> found;
    const Resolver::Handle handle =
        resolver_.resolve(name, [&found](const NameAnswer& answer) { found = answer; });
    while (!found && loop_->now() < deadline_) {
      resolver_.configure(servers_);  // reloads must not starve the lookup
      loop_->turn(std::chrono::milliseconds(100));
    }
    return found.value_or(NameAnswer());
  }
  std::string resolve(const std::string& name) { return list_of(look_up(name).addresses); }

  os::Fd name_server_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::vector<config::Address> servers_;
  std::string path_ = concat(testing::TempDir(), "proxyd-hosts-", ::getpid());
  std::unique_ptr<io::Loop> loop_ = std::move(*io::make_epoll_loop());
  Instant deadline_ = loop_->now() + std::chrono::seconds(60);
  io::ThreadPool disk_{*loop_, "disk", {}};
  Resolver resolver_{*loop_, disk_, {.hosts = path_, .resolv_conf = "/dev/null"}};
};

TEST_F(ResolverTest, FollowsTheHostsFile) {
  std::ofstream(path_) << "127.0.0.2 app.localhost\n";
  EXPECT_EQ(resolve("app.localhost"), "127.0.0.2 ");
  std::ofstream(path_) << "127.0.0.3 app.localhost\n";
  EXPECT_EQ(resolve("app.localhost"), "127.0.0.3 ");
}

TEST_F(ResolverTest, ANameRemovedFromTheHostsFileIsReportedAsNotFoundThere) {
  std::ofstream(path_) << "127.0.0.2 app.test\n";
  const std::string source = look_up("app.test.").source;
  std::ofstream(path_) << "\n";
  const NameAnswer failure = look_up("app.test.");
  EXPECT_EQ(failure.not_found_in, std::vector{source});
  EXPECT_FALSE(failure.not_found_in_all);
}

TEST_F(ResolverTest, ADroppedHandleIsNotAnswered) {
  bool answered = false;
  resolver_.resolve("localhost", [&answered](const NameAnswer& /*answer*/) { answered = true; }).reset();
  EXPECT_EQ(resolve("localhost"), "127.0.0.1 ::1 ");
  EXPECT_FALSE(answered);
}

}  // namespace
}  // namespace proxyd::dns
