#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

std::string_view target_at_backend(FakeSite& site, std::string_view target) {
  const FakeRequest& sent = site.get(target);
  return sent.fault ? sent.fault->reason() : sent.request.upstream_head->target;
}

TEST(Rewrite, StripPrefixLeavesTheRestAsItWasSent) {
  FakeSite site("routes: [{path: /api, strip_prefix: true, backend: 'a:1'}]");
  EXPECT_EQ(target_at_backend(site, "/api/a%2Fb?x=%20"), "/a%2Fb?x=%20");
  EXPECT_EQ(target_at_backend(site, "/%61pi?x"), "/?x");
  EXPECT_EQ(target_at_backend(site, "/api//evil.example"), "/evil.example");
}

TEST(Rewrite, KeepsTheQueryAndRefusesADotSegment) {
  FakeSite site(R"(routes:
- {path_regex: '^/u/(.*)', rewrite: '/users?id=$1', backend: 'a:1'}
- {path_regex: '^/x(.*)', rewrite: '/files/$1/list', backend: 'a:1'})");
  EXPECT_EQ(target_at_backend(site, "/u/a&b?page=2"), "/users?id=a%26b&page=2");
  EXPECT_EQ(target_at_backend(site, "/xa?q"), "/files/a/list?q");
  EXPECT_EQ(target_at_backend(site, "/x.."), "bad_request");
}

}  // namespace
}  // namespace proxyd::test
