#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

FakeRequest& begin_upload(FakeSite& site) {
  FakeRequest& sent = site.prepare("POST", "/");
  sent.head.framing = {true};
  sent.client.unread = "one ";
  sent.client.has_ended = false;
  return site.send(sent);
}

TEST(Buffering, TheActionRunsOnlyOnceTheBodyIsWholeAndGetsItsLength) {
  FakeSite site("routes: [{backend: 'a:1'}]");
  FakeRequest& sent = begin_upload(site);
  EXPECT_EQ(sent.status, 0);
  sent.client.unread = "two";
  sent.client.has_ended = true;
  sent.on_body_ready();
  EXPECT_EQ(sent.status, 200);
  EXPECT_EQ(sent.request.upstream_head->framing.content_length, 7);
}

TEST(Buffering, AStreamedBodyReachesTheActionAtOnce) {
  FakeSite site("routes: [{backend: 'a:1', buffer_request: false}]");
  EXPECT_EQ(begin_upload(site).text, "one ");
}

TEST(Buffering, ARoutesLimitReplacesTheClients) {
  FakeSite smaller("routes: [{backend: 'a:1', max_body: 3}]");
  EXPECT_EQ(begin_upload(smaller).fault.value().setting, "routes[].max_body");
  FakeSite larger("clients: {max_body: 3}\nroutes: [{backend: 'a:1', max_body: 4}]");
  EXPECT_FALSE(begin_upload(larger).fault);
}

}  // namespace
}  // namespace proxyd::test
