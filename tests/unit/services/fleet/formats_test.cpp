#include <gtest/gtest.h>

#include "core/base/text.h"
#include "services/fleet/message.h"
#include "services/fleet/purge_log.h"
#include "services/fleet/rate_limiter.h"
#include "support/fake_master.h"

namespace proxyd::fleet {
namespace {

using namespace std::literals;
using PurgeKind = cache::Purge::Kind;

constexpr auto kOneCharge =
    "\1\0\2\0\0\0\0\0\0\0\3\0\0\0"
    "\4\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0\6\0\0\0\7\1\1"sv;

TEST(FleetMessage, HasTheBytesThatOtherReleasesExpect) {
  const Message message{
      .sender = 2, .age = 3ns, .charges = {{4, 5ns, 6, 263, limits::Charge::Table::rate_keys}}};
  EXPECT_EQ(message.encode(), kOneCharge);
  EXPECT_EQ(Message::decode(kOneCharge), message);
}

TEST(FleetMessage, IsRefusedIfCutShortOrOutOfRange) {
  EXPECT_FALSE(Message::decode(kOneCharge.substr(0, kOneCharge.size() - 1)));
  // These are in the version, the kind, the age, the interval and the table.
  for (const size_t position : {0, 1, 13, 29, 36}) {
    std::string bytes(kOneCharge);
    bytes[position] = '\xf0';
    EXPECT_FALSE(Message::decode(bytes)) << position;
  }
}

// The numbers are what this release gives. If one changes, a fleet of two releases counts in two halves.
TEST(FleetKeys, StayTheSame) {
  const Limit limit("route", {100, 1s}, 20);
  const auto key_of = [&limit](std::string_view address) {
    return limits::AddressTable::shared_key_of(*os::IpAddress::parse(address), limit.scope);
  };
  EXPECT_EQ(key_of("192.0.2.1"), 10550375882915904068U);
  EXPECT_EQ(key_of("2001:db8::1"), key_of("2001:db8::2"));
  EXPECT_EQ(limits::RateKeyTable::charge_for({limit.scope, "alice", 1}, limit.shared_rate).key,
            16255568065572352168U);
}

TEST(FleetPurge, PurgesEverythingIfItCannotBeRead) {
  const auto kind_of = [](const std::string& kind, const std::string& text) {
    const std::vector<redis::Value> fields{
        {.text = "kind"}, {.text = kind}, {.text = "text"}, {.text = text}};
    return PurgeLog::decode(fields).purge.kind;
  };
  EXPECT_EQ(kind_of("tag", "news"), PurgeKind::tag);
  EXPECT_EQ(kind_of("regex", "news"), PurgeKind::all);
  EXPECT_EQ(kind_of("tag", ""), PurgeKind::all);
}

class OutboxTest : public testing::Test {
 protected:
  Result<uint64_t> add_purge(uint64_t order) {
    return outbox.add({{PurgeKind::url, "a.test", concat('/', order)}, 7}, order);
  }

  test::FakeMaster master;
  ipc::LocalWorker worker{master.segment, master.add_worker(0)};
  Outbox outbox{worker};
};

TEST_F(OutboxTest, KeepsABoundedNumberOfPurgesInOrderAndEachOnce) {
  for (uint64_t order = 1; order <= Outbox::kMostPurges; ++order) ASSERT_EQ(*add_purge(order), order);
  EXPECT_EQ(*add_purge(5), 5U);
  EXPECT_EQ(add_purge(1000).error().message, "512 purges already wait for Redis");
  outbox.remove_purges_through(outbox.peek_purges(510).last_number);
  ASSERT_TRUE(add_purge(1000));
  const Outbox::Purges rest = outbox.peek_purges(64);
  ASSERT_EQ(rest.items.size(), 3U);
  EXPECT_EQ(rest.items[0].purge.text, "/511");
  EXPECT_EQ(rest.items[2].purge.host + rest.items[2].purge.text, "a.test/1000");
  EXPECT_EQ(rest.items[2].origin, 7U);
}

TEST_F(OutboxTest, CountsTheChargesThatHaveNoRoom) {
  outbox.add(std::vector<limits::Charge>(Outbox::kMostCharges - 1), Instant(2s), false);
  outbox.add(std::vector<limits::Charge>(3), Instant(1s), true);
  const Outbox::Charges charges = outbox.take_charges();
  EXPECT_EQ(charges.items.size(), Outbox::kMostCharges);
  EXPECT_EQ(charges.oldest, Instant(1s));
  EXPECT_EQ(Outbox::charges_dropped_in(master.segment), 2U);
  EXPECT_FALSE(outbox.has_charges());
}

}  // namespace
}  // namespace proxyd::fleet
