#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

TEST(Forwarding, ChangesACopyOfTheHead) {
  FakeSite site("routes: [{backend: 'a:1'}]");
  FakeRequest& sent = site.prepare("GET", "/");
  sent.head.fields.add("X_Real_IP", "10.0.0.1");
  sent.head.fields.add("X-Forwarded-Proto", "https");
  const http::Fields& upstream = site.send(sent).request.upstream_head->fields;
  EXPECT_EQ(upstream.joined("x-real-ip"), "192.0.2.1");
  EXPECT_EQ(upstream.joined("x-forwarded-proto"), "http");
  EXPECT_FALSE(upstream.has("x_real_ip"));
  EXPECT_EQ(sent.head.fields.joined("x-forwarded-proto"), "https");
}

TEST(Forwarding, IsLeftOutOfARouteThatReachesNoApplication) {
  FakeSite site("routes: [{respond: 200}]");
  EXPECT_EQ(site.get("/").request.upstream_head, nullptr);
}

}  // namespace
}  // namespace proxyd::test
