#include "net/resolver.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"

namespace proxyd::net {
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
  EXPECT_EQ(list_of(HostsFile().find("localhost")), "127.0.0.1 ");
  EXPECT_EQ(list_of(HostsFile().find("app.localhost")), "127.0.0.1 ");
  EXPECT_EQ(list_of(HostsFile("::1 localhost").find("localhost")), "::1 ");
}

// Names under localhost never reach a name server.
class ResolverTest : public testing::Test {
 protected:
  ~ResolverTest() override { std::filesystem::remove(path_); }

  std::string resolve(const std::string& name) {
    std::optional<std::string> found;
    const Resolver::Claim claim = resolver_.resolve(name, [&found](const Result<NameAnswer>& answer) {
      found = answer ? list_of(answer->addresses) : answer.error().message;
    });
    while (!found && loop_->now() < deadline_) {
      resolver_.configure({});  // reloads must not starve it
      loop_->turn(std::chrono::milliseconds(100));
    }
    return found.value_or("no answer");
  }

  std::string path_ = concat(testing::TempDir(), "proxyd-hosts-", ::getpid());
  std::unique_ptr<io::Loop> loop_ = std::move(*io::make_epoll_loop());
  Instant deadline_ = loop_->now() + std::chrono::seconds(60);
  io::ThreadPool disk_{*loop_, "disk", {}};
  Resolver resolver_{*loop_, disk_, path_};
};

TEST_F(ResolverTest, FollowsTheHostsFile) {
  std::ofstream(path_) << "127.0.0.2 app.localhost\n";
  EXPECT_EQ(resolve("app.localhost"), "127.0.0.2 ");
  std::ofstream(path_) << "127.0.0.3 app.localhost\n";
  EXPECT_EQ(resolve("app.localhost"), "127.0.0.3 ");
}

TEST_F(ResolverTest, ADroppedClaimIsNotAnswered) {
  bool answered = false;
  resolver_.resolve("localhost", [&answered](const Result<NameAnswer>& /*answer*/) { answered = true; })
      .reset();
  EXPECT_EQ(resolve("localhost"), "127.0.0.1 ");
  EXPECT_FALSE(answered);
}

}  // namespace
}  // namespace proxyd::net
