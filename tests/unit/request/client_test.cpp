#include "request/client.h"

#include <gtest/gtest.h>

namespace proxyd::request {
namespace {

class IdentifyClient : public testing::Test {
 protected:
  IdentifyClient() {
    os::AddressSet::Builder trusted;
    trusted.add("10.0.0.0/8");
    clients_.trusted_proxies = std::move(trusted).build();
    clients_.trusted_fields = {"X-Forwarded-For", "X-Forwarded-Proto"};
    head_.authority = "example.com";
    head_.fields.add("X-Forwarded-Proto", "https");
    head_.fields.add("X-Forwarded-Host", "forged.example");
  }

  Client from(std::string_view peer) {
    return identify_client(head_, os::IpAddress::parse(peer).value(), /*is_tls=*/false, clients_);
  }

  Arena arena_;
  http::RequestHead head_{arena_};
  config::Clients clients_;
};

TEST_F(IdentifyClient, BelievesNothingFromAnUntrustedPeer) {
  head_.fields.add("X-Forwarded-For", "198.51.100.7");
  const Client client = from("192.168.0.1");
  EXPECT_EQ(client.address_text, "192.168.0.1");
  EXPECT_EQ(client.forwarded_for, "192.168.0.1");
  EXPECT_EQ(client.scheme, "http");
  EXPECT_TRUE(client.peer_seems_a_proxy);
}

TEST_F(IdentifyClient, TakesTheRightmostUntrustedAddressAndOnlyTheTrustedFields) {
  head_.fields.add("X-Forwarded-For", "203.0.113.9, 198.51.100.7, 10.0.0.2");
  const Client client = from("10.0.0.1");
  EXPECT_EQ(client.address_text, "198.51.100.7");
  EXPECT_EQ(client.forwarded_for, "198.51.100.7, 10.0.0.2, 10.0.0.1");
  EXPECT_EQ(client.scheme, "https");
  EXPECT_EQ(client.authority, "example.com");
  EXPECT_FALSE(client.is_proxy_itself);
}

TEST_F(IdentifyClient, KnowsAProxyThatNamesNoClient) {
  const Client client = from("10.0.0.1");
  EXPECT_EQ(client.address_text, "10.0.0.1");
  EXPECT_TRUE(client.is_proxy_itself);
}

}  // namespace
}  // namespace proxyd::request
