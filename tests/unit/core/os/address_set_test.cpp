#include "core/os/address_set.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "core/base/text.h"

namespace proxyd::os {
namespace {

AddressSet set_of(const std::vector<std::string>& entries) {
  AddressSet::Builder builder;
  for (const std::string& entry : entries) EXPECT_TRUE(builder.add(entry)) << entry;
  return std::move(builder).build();
}

bool has(const AddressSet& set, std::string_view address) {
  return set.contains(IpAddress::parse(address).value());
}

TEST(AddressSet, MatchesRangesWithinTheirFamily) {
  AddressSet::Builder builder;
  for (const char* text : {"1.2.3.4/33", "::/129", "1.2.3.4/", "public"})
    EXPECT_FALSE(builder.add(text)) << text;
  EXPECT_TRUE(std::move(builder).build().empty());
  const AddressSet set = set_of({"192.0.2.130/25", "::/0"});
  EXPECT_TRUE(has(set, "192.0.2.128") && has(set, "192.0.2.255") && has(set, "2001:db8::1") &&
              has(set, "::1"));
  EXPECT_FALSE(has(set, "192.0.2.127") || has(set, "192.0.3.0") || set.contains(IpAddress()));
  const AddressSet ipv4 = set_of({"0.0.0.0/0"});
  EXPECT_TRUE(has(ipv4, "0.0.0.0") && has(ipv4, "255.255.255.255"));
  EXPECT_FALSE(has(ipv4, "::1") || has(set_of({"::ffff:0:0/95"}), "1.2.3.4"));
}

TEST(AddressSet, KeywordsAgreeWithTheKindsOfAddress) {
  for (const char* text : {"::", "::1", "::2", "127.255.0.1", "128.0.0.0", "10.0.0.0", "172.31.255.255",
                           "172.32.0.0", "192.168.0.1", "100.127.0.1", "100.128.0.0", "fdff::1", "fe00::"}) {
    const IpAddress address = IpAddress::parse(text).value();
    EXPECT_EQ(set_of({"loopback"}).contains(address), address.is_loopback()) << text;
    EXPECT_EQ(set_of({"Private"}).contains(address), address.is_private()) << text;
  }
}

TEST(AddressSet, CoversByFamily) {
  const AddressSet halves = AddressSet::join(set_of({"0.0.0.0/1"}), set_of({"128.0.0.0/1"}));
  EXPECT_TRUE(halves.covers(set_of({"0.0.0.0/0"})));
  EXPECT_FALSE(halves.covers(set_of({"private"})));
  EXPECT_TRUE(halves.covers_ipv4_of(set_of({"private"})));
  EXPECT_TRUE(set_of({"::/1", "8000::/1"}).covers(set_of({"::/0"})));
  EXPECT_TRUE(halves.has_ipv4());
  EXPECT_FALSE(set_of({"::/0"}).has_ipv4());
}

TEST(AddressSet, AgreesWithABitForEachAddress) {
  std::mt19937 random(1);
  const auto draw = [&random](unsigned count, std::bitset<256>& bits) {
    std::vector<std::string> entries;
    while (entries.size() < count) {
      const size_t host_bits = random() % 7;
      const unsigned address = random() % 256;
      entries.push_back(concat("10.0.0.", address, '/', 32 - host_bits));
      for (unsigned other = 0; other < 256; ++other)
        bits[other] = bits[other] || (other ^ address) >> host_bits == 0;
    }
    return set_of(entries);
  };
  for (int round = 0; round < 200; ++round) {
    std::bitset<256> outer_bits;
    std::bitset<256> inner_bits;
    const AddressSet first = draw(6, outer_bits);
    const AddressSet outer = AddressSet::join(first, draw(6, outer_bits));
    const AddressSet inner = draw(2, inner_bits);
    for (unsigned last = 0; last < 256; ++last)
      ASSERT_EQ(has(outer, concat("10.0.0.", last)), outer_bits[last]);
    ASSERT_EQ(outer.covers(inner), (inner_bits & ~outer_bits).none());
  }
}

}  // namespace
}  // namespace proxyd::os
