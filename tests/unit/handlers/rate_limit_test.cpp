#include <gtest/gtest.h>

#include "support/fake_site.h"

namespace proxyd::test {
namespace {

TEST(RateLimit, EachRouteCountsByItself) {
  FakeSite site(R"(route_defaults: {rate: 1/m, burst: 2}
routes: [{path: /a, respond: 200}, {path: /b, respond: 200}])");
  EXPECT_EQ(site.get("/a").status, 200);
  EXPECT_EQ(site.get("/a").status, 200);
  const http::Fault fault = site.get("/a").fault.value();
  EXPECT_EQ(fault.reason(), "route_rate");
  EXPECT_EQ(fault.retry_after, std::chrono::minutes(1));
  EXPECT_EQ(site.get("/b").status, 200);
}

TEST(RateLimit, AnExemptAddressIsNotCounted) {
  FakeSite site("clients: {per_ip: {exempt: 192.0.2.1}}\nroutes: [{respond: 200, rate: 1/m}]");
  for (int count = 0; count < 3; ++count) EXPECT_EQ(site.get("/").status, 200);
}

// A request that offers an upgrade is rerouted from the files to the backend.
TEST(RateLimit, ARerouteIsNotCountedAgain) {
  FakeSite site(R"(clients: {per_ip: {rate: 1/m, requests: 1}}
routes: [{files: /, backend: 'a:1', rate: 1/m}])");
  FakeRequest& sent = site.prepare("GET", "/");
  sent.head.fields.add({"Upgrade", "websocket", http::FieldId::upgrade});
  EXPECT_EQ(site.send(sent).status, 200);
  EXPECT_FALSE(sent.request.is_root());
  EXPECT_EQ(site.get("/").fault.value().reason(), "per_ip_requests");
}

uint16_t status_with_key(FakeSite& site, std::string_view key) {
  FakeRequest& sent = site.prepare("GET", "/");
  if (!key.empty()) sent.head.fields.add("X-Key", key);
  site.send(sent);
  return sent.fault ? sent.fault->status() : sent.status;
}

TEST(RateLimit, WithAKeyNoAddressIsExemptAndAnEmptyKeyIsTheAddress) {
  FakeSite site(R"(clients: {per_ip: {exempt: 192.0.2.1}}
routes: [{respond: 200, rate: 1/m, rate_key: $http_x_key}])");
  for (const std::string_view key : {"a", "b", "", "192.0.2.1"}) {
    EXPECT_EQ(status_with_key(site, key), 200) << key;
    EXPECT_EQ(status_with_key(site, key), 429) << key;
  }
}

TEST(RateLimit, TheAddressAsAKeyKeepsItsExemption) {
  FakeSite site(R"(clients: {per_ip: {exempt: 192.0.2.1}}
route_defaults: {rate: 1/m, rate_key: $http_x_key}
routes: [{respond: 200, rate_key: $remote_addr}])");
  for (int count = 0; count < 3; ++count) EXPECT_EQ(status_with_key(site, "a"), 200);
}

TEST(RateLimit, ARerouteCountsAtItsTargetUnlessItIsForAnErrorPage) {
  FakeSite site("routes: [{path: /limited, respond: 200, rate: 1/m}, {respond: 204}]");
  const auto reroute = [&site](bool is_error_page) -> FakeRequest& {
    FakeRequest& sent = site.get("/");
    sent.request.is_error_page = is_error_page;
    sent.request.reroute({"/limited", "/limited"}, request::Reach::any);
    return sent;
  };
  EXPECT_EQ(reroute(false).status, 200);
  EXPECT_EQ(reroute(false).fault.value().reason(), "route_rate");
  EXPECT_EQ(reroute(true).status, 200);
}

}  // namespace
}  // namespace proxyd::test
