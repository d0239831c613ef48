#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

uint16_t status_from(FakeSite& site, std::string_view peer) {
  FakeRequest& sent = site.prepare("GET", "/");
  sent.connection.peer = os::IpAddress::parse(peer).value();
  return site.send(sent).fault ? sent.fault.value().status() : sent.status;
}

TEST(AccessControl, DenyWinsOverAllow) {
  FakeSite site("routes: [{respond: 200, allow: 192.0.2.0/24, deny: 192.0.2.7}]");
  EXPECT_EQ(status_from(site, "192.0.2.1"), 200);
  EXPECT_EQ(status_from(site, "192.0.2.7"), 403);
  EXPECT_EQ(status_from(site, "198.51.100.1"), 403);
}

TEST(AccessControl, ARefusedClientGetsNo100AndItsBodyIsNotRead) {
  FakeSite site("routes: [{backend: 'a:1', deny: 192.0.2.1}]");
  FakeRequest& sent = site.prepare("POST", "/");
  sent.set_body("upload");
  sent.head.expects_continue = true;
  EXPECT_EQ(site.send(sent).fault.value().status(), 403);
  EXPECT_TRUE(sent.client.interim_statuses.empty());
  EXPECT_EQ(sent.client.unread, "upload");
}

}  // namespace
}  // namespace proxyd::test
