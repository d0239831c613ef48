#include "services/limits/address_table.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <bit>

#include "support/fake_master.h"

namespace proxyd::limits {
namespace {

using namespace std::chrono_literals;

os::IpAddress address(uint32_t number) {
  return os::IpAddress::from_v4(std::bit_cast<std::array<uint8_t, 4>>(number));
}

class AddressTableTest : public testing::Test {
 protected:
  std::vector<Permit> claim_all(const os::IpAddress& client, uint64_t limit) {
    std::vector<Permit> permits;
    while (table.claim(permits.emplace_back(), client, Count::connections, 1, limit)) {
    }
    permits.pop_back();
    return permits;
  }

  int admitted(int tries, Instant now, const config::Rate& rate = {10, 1s}) {
    int count = 0;
    for (int i = 0; i < tries; ++i) count += table.check_rate(address(1), 0, rate, 5, now) == 0s ? 1 : 0;
    return count;
  }

  int64_t blocks_used() const {
    struct stat status {};
    fstat(master.segment.fd(), &status);
    return status.st_blocks;
  }

  test::FakeMaster master;
  ipc::LocalWorker local_worker{master.segment, master.add_worker(0)};
  AddressTable table{local_worker};
};

TEST_F(AddressTableTest, CountsOverWorkersByAddressAndBySlash64) {
  const ipc::LocalWorker other_member(master.segment, master.add_worker(1));
  AddressTable other(other_member);
  Permit held;
  ASSERT_TRUE(other.claim(held, *os::IpAddress::parse("2001:db8::1"), Count::connections, 3, 5));
  table.size_for(100'000);
  EXPECT_EQ(claim_all(*os::IpAddress::parse("2001:db8::ffff:2"), 5).size(), 2U);
  EXPECT_EQ(claim_all(*os::IpAddress::parse("2001:db8:0:1::1"), 5).size(), 5U);
  held = {};
  EXPECT_EQ(claim_all(*os::IpAddress::parse("2001:db8::1"), 5).size(), 5U);
}

TEST_F(AddressTableTest, AWorkerKilledAtAnyMomentLeavesTheCountsExact) {
  const std::vector<Permit> kept = claim_all(address(1), 3);
  for (uint64_t round = 1; round <= 200; ++round) {
    const ipc::LocalWorker victim(master.segment, master.add_worker(1));
    const pid_t child = fork();
    if (child == 0) {
      AddressTable theirs(victim);
      std::array<Permit, 7> permits;
      for (uint32_t i = 0;; ++i) {
        permits[i % permits.size()] = {};
        static_cast<void>(
            theirs.claim(permits[i % permits.size()], address(i % 11), Count::connections, 1, 10));
      }
    }
    while (victim.entry().lock_steps < round * 7) sched_yield();
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    ipc::unregister_worker(master.worker_table(), victim.id());
    for (uint32_t i = 0; i < 11; ++i) ASSERT_EQ(claim_all(address(i), 10).size(), i == 1 ? 7U : 10U);
  }
}

TEST_F(AddressTableTest, ARateAllowsItsBurstAndThenRefills) {
  const Instant start(1h);
  EXPECT_EQ(admitted(20, start), 5);
  EXPECT_EQ(table.check_rate(address(1), 0, {10, 1s}, 5, start + 30ms), 70ms);
  EXPECT_EQ(table.check_rate(address(1), 7, {10, 1s}, 5, start), 0s);
  table.size_for(100'000);
  EXPECT_EQ(admitted(20, start + 250ms), 2);
  EXPECT_EQ(admitted(20, start + 1min), 5);
}

TEST_F(AddressTableTest, AMillionAddressesCauseNoGrowthAndFreeNoOffender) {
  const Instant now(1h);
  const config::Rate rate{1, 1min};
  EXPECT_EQ(admitted(20, now, rate), 5);
  int64_t blocks = 0;
  for (uint32_t i = 2; i < 1'000'000; ++i) {
    Permit permit;
    if (!table.claim(permit, address(i), Count::requests, 1, 1) ||
        table.check_rate(address(i), 0, rate, 5, now) != 0s)
      FAIL();
    if (i == 50'000) blocks = blocks_used();
  }
  EXPECT_EQ(blocks_used(), blocks);
  EXPECT_GT(local_worker.entry().rate_evictions, 990'000U);
  EXPECT_EQ(admitted(1, now, rate), 0);
}

}  // namespace
}  // namespace proxyd::limits
