#include "request/routing/matcher.h"

#include <gtest/gtest.h>

#include "support/fake_request.h"

namespace proxyd::routing {
namespace {

Match matching_regex(const std::string& text) { return {.path_regex = *config::Pattern::compile(text)}; }

class Matchers : public testing::Test {
 protected:
  std::string why_not(const Match& match, std::string_view target, std::string_view host = "example.com") {
    test::FakeRequest sent(worker_, "GET", target, host);
    sent.listener->name = "public";
    return MatcherList(match).why_not(sent.begun());
  }

  test::FakeWorker worker_;
};

TEST_F(Matchers, APrefixEndsAtASlash) {
  const Match match{.path = "/api"};
  for (const std::string_view target : {"/api", "/api/", "/api/v1?x", "/%61pi", "/x/../api"})
    EXPECT_EQ(why_not(match, target), "") << target;
  for (const std::string_view target : {"/apis", "/API", "/", "/x/api"})
    EXPECT_EQ(why_not(match, target), "the path is not under /api") << target;
}

TEST_F(Matchers, AWildcardTakesSubdomainsAndNotTheDomainItself) {
  const Match match{.hosts = {"*.example.com"}};
  for (const std::string_view host : {"a.example.com", "a.b.example.com", "A.Example.com:8080"})
    EXPECT_EQ(why_not(match, "/", host), "") << host;
  for (const std::string_view host : {"example.com", "badexample.com", ""})
    EXPECT_NE(why_not(match, "/", host), "") << host;
}

TEST_F(Matchers, EachSaysWhyItFailed) {
  AddressRules rules;
  rules.deny.emplace().add("192.0.2.0/24");
  const std::vector<std::pair<Match, std::string_view>> cases{
      {{}, ""},
      {{.listener = "admin"}, "the listener is not admin"},
      {{.scheme = Scheme::https}, "the scheme is not https"},
      {{.hosts = {"a", "b"}, .path = "/x"}, "the host is not a or b"},
      {{.path_exact = "/page/"}, "the path is not /page/"},
      {matching_regex("[.]php$"), "the path does not match [.]php$"},
      {{.listener = "public", .path = "/page", .methods = {"POST", "PUT"}}, "the method is not POST or PUT"},
      {{.clients = &rules}, "the client's address is not allowed"}};
  for (const auto& [match, reason] : cases) EXPECT_EQ(why_not(match, "/page"), reason);
}

TEST_F(Matchers, OnlyAListThatMatchesSetsCaptures) {
  test::FakeRequest sent(worker_, "GET", "/");
  Match match = matching_regex("^/users/([0-9]+)");
  config::Captures captures;
  match.methods = {"POST"};
  EXPECT_FALSE(MatcherList(match).matches_apart_from_host(sent.begun(), "/users/7", captures));
  EXPECT_EQ(captures[0], "");
  match.methods = {"GET"};
  EXPECT_TRUE(MatcherList(match).matches_apart_from_host(sent.begun(), "/users/7", captures));
  EXPECT_EQ(captures[0], "7");
}

// Each pair's first covers its second, and not the other way round.
TEST(Covering, HoldsOnlyFromTheWiderListToTheNarrower) {
  const std::vector<std::pair<Match, Match>> cases{
      {{}, {.path = "/a"}},
      {{}, matching_regex("x")},
      {{.path = "/a"}, {.path = "/a/b"}},
      {{.path = "/a"}, {.path_exact = "/a"}},
      {{.path = "/a"}, {.path = "/a", .methods = {"GET"}}},
      {{.methods = {"GET", "PUT"}}, {.methods = {"PUT"}}},
      {{.scheme = Scheme::http}, {.listener = "a", .scheme = Scheme::http}}};
  for (const auto& [wide, narrow] : cases) {
    EXPECT_TRUE(MatcherList(wide).covers_apart_from_host(MatcherList(narrow)));
    EXPECT_TRUE(MatcherList(narrow).covers_apart_from_host(MatcherList(narrow)));
    EXPECT_FALSE(MatcherList(narrow).covers_apart_from_host(MatcherList(wide)));
  }
}

TEST(Covering, IsNotClaimedForListsThatOnlyLookAlike) {
  const std::vector<std::pair<Match, Match>> cases{{{.path = "/a"}, {.path = "/ab"}},
                                                   {{.listener = "http"}, {.scheme = Scheme::http}},
                                                   {matching_regex("a"), matching_regex("b")}};
  for (const auto& [one, other] : cases) {
    EXPECT_FALSE(MatcherList(one).covers_apart_from_host(MatcherList(other)));
    EXPECT_FALSE(MatcherList(other).covers_apart_from_host(MatcherList(one)));
  }
}

}  // namespace
}  // namespace proxyd::routing
