#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

TEST(Redirect, NoVariableCanLeadToAnotherSite) {
  FakeSite site("routes: [{path_regex: '^/go(.*)', redirect: {to: /$1, status: 307}}]");
  const FakeRequest& sent = site.get("/go/evil.example");
  EXPECT_EQ(sent.status, 307);
  EXPECT_EQ(sent.fields.joined("location"), "/evil.example");
}

TEST(Redirect, NeedsAHostIfItUsesOne) {
  FakeSite site("routes: [{redirect: 'https://$host$request_uri'}]");
  EXPECT_EQ(site.get("/a?b").fields.joined("location"), "https://example.com/a?b");
  EXPECT_EQ(site.send(site.prepare("GET", "/evil.example", "")).fault.value().status(), 400);
}

TEST(ErrorPages, AnswerAFaultWithItsStatusAndTheRoutesHeaders) {
  FakeSite site("routes: [{respond: 200, deny: 192.0.2.1, response_headers: {set: {X-A: b}}}]");
  FakeRequest& sent = site.get("/");
  sent.request.make_error_responder(sent, sent.fault.value())->start();
  EXPECT_EQ(sent.status, 403);
  EXPECT_EQ(sent.fields.joined("x-a"), "b");
  EXPECT_TRUE(sent.fields.has("proxy-status"));
}

}  // namespace
}  // namespace proxyd::test
