#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

TEST(HeaderRules, ReplaceEverySpellingAndSeeWhatTheClientSent) {
  FakeSite site(R"(routes:
- backend: 'a:1'
  request_headers: {set: {X-User: fixed, X-Was: $http_x_real_ip, X-Empty: $http_absent}})");
  FakeRequest& sent = site.prepare("GET", "/");
  sent.head.fields.add("X_User", "admin");
  sent.head.fields.add("X-Real-IP", "10.0.0.1");
  const http::Fields& upstream = site.send(sent).request.upstream_head->fields;
  EXPECT_EQ(upstream.joined("x-user"), "fixed");
  EXPECT_EQ(upstream.joined("x-was"), "10.0.0.1");
  EXPECT_FALSE(upstream.has("x_user") || upstream.has("x-empty"));
}

TEST(HeaderRules, MergeWithTheDefaultsAndKeepOnSuccessFromErrors) {
  FakeSite site(
      R"(route_defaults: {response_headers: {set: {X-A: default, X-B: default}, on_success: {X-Ok: y}}}
routes:
- {path: /gone, respond: 410}
- {backend: 'a:1', response_headers: {set: {X-A: own}, remove: [X-Powered-By]}})");
  const http::Fields& success = site.get("/").fields;
  EXPECT_EQ(success.joined("x-a"), "own");
  EXPECT_EQ(success.joined("x-b"), "default");
  EXPECT_TRUE(success.has("x-ok"));
  EXPECT_FALSE(success.has("x-powered-by"));
  const http::Fields& failure = site.get("/gone").fields;
  EXPECT_EQ(failure.joined("x-a"), "default");
  EXPECT_FALSE(failure.has("x-ok"));
}

}  // namespace
}  // namespace proxyd::test
