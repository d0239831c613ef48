#include "services/dns/resolv_conf.h"

#include <gtest/gtest.h>

namespace proxyd::dns {
namespace {

using Names = std::vector<std::string>;

Names candidates(std::string_view text, std::string_view name,
                 const ResolvConf::Environment& environment = {}) {
  return ResolvConf::parse(text, environment).candidates_for(name);
}

Names servers(std::string_view text) {
  Names all;
  for (const os::SocketAddress& server : ResolvConf::parse(text, {}).servers)
    all.push_back(server.to_string());
  return all;
}

TEST(ResolvConf, DotsDecideWhenANameIsTriedAsWritten) {
  EXPECT_EQ(candidates("search a b", "app"), (Names{"app.a", "app.b", "app"}));
  EXPECT_EQ(candidates("search a b", "app.x"), (Names{"app.x", "app.x.a", "app.x.b"}));
  EXPECT_EQ(candidates("search a\noptions ndots:2", "app.x"), (Names{"app.x.a", "app.x"}));
  EXPECT_EQ(candidates("search a\noptions edns0 ndots:0", "app"), (Names{"app", "app.a"}));
  EXPECT_EQ(candidates("search a\noptions ndots:5", "app.x."), (Names{"app.x"}));
  EXPECT_EQ(candidates("search a\noptions no-tld-query", "app"), (Names{"app.a"}));
}

TEST(ResolvConf, TheRootIsASearchDomain) {
  EXPECT_EQ(candidates("search .", "app"), (Names{"app"}));
  EXPECT_EQ(candidates("search a. . .b", "app"), (Names{"app.a", "app", "app.b"}));
  EXPECT_EQ(candidates("domain .", "app.x", {.host_name = "box.own"}), (Names{"app.x"}));
}

TEST(ResolvConf, TheLastListOfDomainsWins) {
  EXPECT_EQ(candidates("", "app", {.host_name = "box.own"}), (Names{"app.own", "app"}));
  EXPECT_EQ(candidates("search a b\ndomain c d\nsearch\n", "app"), (Names{"app.c", "app"}));
  EXPECT_EQ(candidates("domain c\nsearch a", "app", {.host_name = "box.own"}), (Names{"app.a", "app"}));
  EXPECT_EQ(candidates("search a\noptions ndots:1", "app.x", {.local_domain = "e", .options = "ndots:2"}),
            (Names{"app.x.e", "app.x"}));
}

TEST(ResolvConf, ReadsTabsCommentsAndCrlf) {
  const std::string_view text =
      "# search x\r\nsearch\ta\tb # c\r\n;nameserver 127.0.0.9\r\nnameserver 127.0.0.2 ; own\r\nnameserver "
      "::1\r\n";
  EXPECT_EQ(candidates(text, "app"), (Names{"app.a", "app.b", "app"}));
  EXPECT_EQ(servers(text), (Names{"127.0.0.2:53", "[::1]:53"}));
}

TEST(ResolvConf, HasOneToThreeServersAndUpTo32Domains) {
  EXPECT_EQ(servers("nameserver nonsense"), (Names{"127.0.0.1:53"}));
  EXPECT_EQ(servers("nameserver ::1\nnameserver ::2\nnameserver ::3\nnameserver ::4"),
            (Names{"[::1]:53", "[::2]:53", "[::3]:53"}));
  std::string text = "search";
  for (size_t count = 1; count <= 33; ++count) {
    text += " d" + std::to_string(count);
    EXPECT_EQ(ResolvConf::parse(text, {}).search.size(), std::min<size_t>(count, 32));
  }
}

}  // namespace
}  // namespace proxyd::dns
