#include "services/limits/rate_key_table.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "core/base/text.h"
#include "services/limits/siphash.h"
#include "support/fake_master.h"

namespace proxyd::limits {
namespace {

using namespace std::chrono_literals;

// The vectors are those of the reference implementation, whose key and text are the bytes 0, 1, 2 and so on.
TEST(SipHash, GivesTheReferenceValues) {
  constexpr SipKey kKey{0x0706050403020100, 0x0f0e0d0c0b0a0908};
  EXPECT_EQ(siphash(kKey, ""), 0x726fdb47dd0e0e31U);
  EXPECT_EQ(siphash(kKey, {"\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 15}), 0xa129ca6149be45e5U);
}

class RateKeyTableTest : public testing::Test {
 protected:
  static constexpr ClientKey kFlooder = 1;
  static constexpr ClientKey kBystander = 2;
  static constexpr config::Rate kHourly{1, 1h};

  std::optional<Duration> use(std::string_view key, ClientKey sender, uint64_t scope = 1) {
    now += 1us;
    return table.check_rate({scope, key, sender}, kHourly, 1, now);
  }

  // Returns how many of the keys were admitted.
  size_t use_many(std::string_view prefix, size_t count, ClientKey sender) {
    size_t admitted = 0;
    for (size_t number = 0; number < count; ++number)
      admitted += use(concat(prefix, number), sender) == 0s ? 1 : 0;
    return admitted;
  }

  int64_t bytes_used() const {
    struct stat status {};
    fstat(master.segment.fd(), &status);
    return status.st_blocks * 512;
  }

  test::FakeMaster master;
  ipc::LocalWorker local_worker{master.segment, master.add_worker(0)};
  RateKeyTable table{local_worker};
  Instant now = Instant() + 1h;
};

TEST_F(RateKeyTableTest, CountsAKeyOverWorkersAndAddressesButNotOverScopes) {
  const ipc::LocalWorker other(master.segment, master.add_worker(1));
  EXPECT_EQ(use("a", kFlooder), 0s);
  EXPECT_EQ(RateKeyTable(other).check_rate({1, "a", kBystander}, kHourly, 1, now), 1h);
  EXPECT_EQ(use("b", kFlooder), 0s);
  EXPECT_EQ(use("a", kFlooder, 2), 0s);
  now += 1h;
  EXPECT_EQ(use("a", kFlooder), 0s);
}

TEST_F(RateKeyTableTest, AFloodOfKeysCausesNoGrowthAndFlushesNothing) {
  constexpr size_t kFlood = 3 * RateKeyTable::kCapacity;
  const int64_t before = bytes_used();
  ASSERT_EQ(use_many("others before", 1000, kBystander), 1000);
  ASSERT_EQ(use_many("own before", 1000, kFlooder), 1000);
  EXPECT_EQ(use_many("flood", kFlood, kFlooder), kFlood);
  // These find the table full.
  ASSERT_EQ(use_many("others after", 1000, kBystander), 1000);
  ASSERT_EQ(use("own after", kFlooder), 0s);
  ASSERT_GT(use("own after", kFlooder), 0s);
  use_many("second flood", RateKeyTable::kCapacity, kFlooder);

  EXPECT_EQ(use_many("others before", 1000, kBystander), 0);
  EXPECT_EQ(use_many("others after", 1000, kBystander), 0);
  EXPECT_EQ(use_many("own before", 1000, kFlooder), 0);
  EXPECT_GT(use("own after", kFlooder), 0s);
  EXPECT_LT(bytes_used() - before, 4 * kMiB);
  EXPECT_GT(local_worker.entry().rate_evictions, 0);
}

TEST_F(RateKeyTableTest, HasNoRoomWhileItIsFullOfOtherAddressesKeys) {
  for (size_t number = 0; number < 4 * RateKeyTable::kCapacity; ++number) use(concat(number), 100 + number);
  EXPECT_EQ(use("new", kBystander), std::nullopt);
  EXPECT_GT(use("0", kBystander), 0s);
  now += 1h;
  EXPECT_EQ(use("new", kBystander), 0s);
}

}  // namespace
}  // namespace proxyd::limits
