#include "services/spool/spool.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <future>
#include <random>
#include <thread>

#include "support/fake_clock_loop.h"
#include "support/fake_master.h"
#include "support/loops.h"

namespace proxyd::spool {
namespace {

using Use = Spool::Use;

std::string noise(size_t size) {
  std::minstd_rand random(size);
  std::string text(size, 0);
  for (char& c : text) c = static_cast<char>(random());
  return text;
}

class SpoolTest : public testing::Test {
 protected:
  explicit SpoolTest(std::unique_ptr<io::Loop> its_loop = std::move(*io::make_epoll_loop()))
      : loop(std::move(its_loop)) {}

  void configure(ByteSize memory, ByteSize disk) {
    store.configure(os::Fd(open(testing::TempDir().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), memory,
                    disk);
  }

  // Stops early if the spool cannot spill. Returns how much it took.
  size_t fill(Spool& spool, std::string_view text) {
    size_t taken = 0;
    while (taken < text.size()) {
      EXPECT_TRUE(test::run_until(*loop, [&] { return spool.has_room() || spool.write_error() != 0; }));
      if (!spool.has_room()) break;
      const std::string_view piece = text.substr(taken, 1 + taken * 7919 % 50'000);
      spool.append(Slice::copy_of(piece));
      taken += piece.size();
    }
    return taken;
  }

  std::string read(Spool& spool, size_t size) {
    std::string text;
    EXPECT_TRUE(test::run_until(*loop, [&] {
      for (Slice bytes; text.size() < size && !(bytes = spool.read(size - text.size())).empty();)
        text += bytes.view();
      return text.size() == size;
    }));
    return text;
  }

  std::unique_ptr<io::Loop> loop;
  test::FakeMaster master;
  ipc::LocalWorker local_worker{master.segment, master.add_worker(0)};
  limits::AddressTable addresses{local_worker};
  io::ThreadPool pool{*loop, "disk", {.max_threads = 1, .queue = 0}};
  SpoolStore store{*loop, pool, local_worker, addresses};
  std::function<void()> changed = [] {};
  Callback on_change = Callback::calling(&changed);
};

TEST_F(SpoolTest, ALargeBodyLeavesMemoryAndReadsBackTwice) {
  configure({16 * kMiB}, {kGiB});
  const std::string text = noise(8 * kMiB);
  Spool spool(store, Use::upload, on_change);
  ASSERT_EQ(fill(spool, text), text.size());
  EXPECT_LT(block_bytes_in_use(), 3 * kMiB);
  EXPECT_TRUE(read(spool, 100'000) == text.substr(0, 100'000));
  spool.rewind();
  EXPECT_TRUE(read(spool, text.size()) == text);
}

TEST_F(SpoolTest, ReadsAndWritesInterleaveThroughAFullPool) {
  configure({0}, {kGiB});
  const std::string text = noise(3 * kMiB);
  Spool first(store, Use::download, on_change);
  Spool second(store, Use::download, on_change);
  std::string seen;
  for (size_t at = 0; at < text.size(); at += 128 * kKiB) {
    fill(first, std::string_view(text).substr(at, 128 * kKiB));
    fill(second, "other bytes, which must not mix in" + std::string(5000, 'x'));
    seen += read(first, at % (512 * kKiB) == 0 ? first.unread() : first.unread() / 3);
  }
  EXPECT_TRUE(seen + read(first, first.unread()) == text);
}

TEST_F(SpoolTest, PastTheDiskBudgetNothingIsLostAndTheClaimComesBack) {
  configure({0}, {kMiB});
  const std::string text = noise(2 * kMiB);
  Spool spool(store, Use::download, on_change);
  for (int round = 0; round < 2; ++round) {
    const size_t taken = fill(spool, text);
    EXPECT_EQ(spool.write_error(), kOverBudget);
    EXPECT_NEAR(static_cast<double>(taken), 768 * kKiB, 100'000);
    EXPECT_TRUE(read(spool, taken) == text.substr(0, taken));
    EXPECT_TRUE(spool.has_room());
  }
}

TEST_F(SpoolTest, ADownloadGoesOnSpoolingAsItsReaderGoesOn) {
  configure({0}, {kGiB});
  const std::string text = noise(16 * kMiB);
  Spool spool(store, Use::download, on_change);
  spool.charge_to({.download_limit = {4 * kMiB}});
  size_t taken = fill(spool, text);
  std::string seen;
  while (taken < text.size()) {
    EXPECT_EQ(spool.write_error(), kOverClientsShare);
    EXPECT_NEAR(static_cast<double>(spool.bytes_on_disk()), 4 * kMiB, 100'000);
    seen += read(spool, 2 * kMiB);
    ASSERT_TRUE(test::run_until(*loop, [&] { return spool.bytes_on_disk() < 3 * kMiB; }));
    taken += fill(spool, std::string_view(text).substr(taken));
  }
  EXPECT_TRUE(seen + read(spool, spool.unread()) == text);
  EXPECT_EQ(addresses.total({}, limits::Count::download_bytes) + store.disk().in_use(), 0U);
}

TEST_F(SpoolTest, TheLargestHolderIsEvictedUnlessItsFileIsProtected) {
  configure({0}, {4 * kMiB});
  Spool protected_spool(store, Use::upload, on_change);
  Spool ordinary(store, Use::upload, on_change);
  Spool newcomer(store, Use::upload, on_change);
  newcomer.charge_to({*os::IpAddress::parse("203.0.113.1")});
  fill(protected_spool, noise(2 * kMiB));
  protected_spool.forbid_eviction();
  fill(ordinary, noise(3 * kMiB / 2));
  EXPECT_EQ(fill(newcomer, noise(kMiB)), kMiB);
  EXPECT_EQ(ordinary.read_error(), kEvicted);
  EXPECT_TRUE(ordinary.read(1).empty());
  EXPECT_TRUE(read(protected_spool, 2 * kMiB) == noise(2 * kMiB));
  EXPECT_EQ(local_worker.entry().spool_bytes_awaited, 0U);
}

TEST_F(SpoolTest, AStreamedUploadMayUseTheWholeDiskBudget) {
  configure({0}, {kMiB});
  Spool spool(store, Use::upload, on_change);
  spool.discard_read_bytes();
  EXPECT_NEAR(static_cast<double>(fill(spool, noise(2 * kMiB))), kMiB, 100'000);
}

// The parameter is the pool's queue: with none, the spool is still asking for room when its time runs out.
class StalledDiskTest : public SpoolTest, public testing::WithParamInterface<uint32_t> {
 protected:
  StalledDiskTest() : SpoolTest(std::make_unique<test::FakeClockLoop>()) {
    configure({0}, {kGiB});
    pool.set_limits({.max_threads = 1, .queue = GetParam()});
  }

  void stall() {
    stalled = pool.submit([resumed = resume.get_future().share()] { resumed.wait(); }, {});
    ASSERT_TRUE(stalled);
  }

  // Without moving the clock, which would race with the pool's thread.
  void finish_disk_work() {
    while (pool.is_saturated()) std::this_thread::yield();
    test::settle(*loop);
  }

  void advance(Duration time) { dynamic_cast<test::FakeClockLoop&>(*loop).advance(time); }

  const std::string text = noise(100'000);
  io::Task stalled;
  std::promise<void> resume;  // its end frees the thread
  Spool spool{store, Use::download, on_change};
};

TEST_P(StalledDiskTest, AWriteIsGivenUpAfterAMinuteAndLosesNothing) {
  stall();
  spool.append(Slice::copy_of(text));
  advance(std::chrono::seconds(59));
  EXPECT_EQ(spool.write_error(), 0);
  advance(std::chrono::seconds(2));
  EXPECT_EQ(spool.write_error(), ETIMEDOUT);
  EXPECT_TRUE(read(spool, text.size()) == text);
}

TEST_P(StalledDiskTest, AReadIsGivenUpAfterAMinute) {
  spool.append(Slice::copy_of(text));
  finish_disk_work();
  stall();
  changed = [this] { EXPECT_TRUE(spool.read(1).empty()); };
  on_change();
  advance(std::chrono::seconds(59));
  EXPECT_EQ(spool.read_error(), 0);
  advance(std::chrono::seconds(2));
  EXPECT_EQ(spool.read_error(), ETIMEDOUT);
  EXPECT_EQ(spool.write_error(), 0);
}

TEST_P(StalledDiskTest, AReaderThatStoppedAskingIsNotOverdue) {
  spool.append(Slice::copy_of(text));
  finish_disk_work();
  stall();
  EXPECT_TRUE(spool.read(1).empty());
  resume.set_value();
  finish_disk_work();
  advance(std::chrono::minutes(5));
  EXPECT_EQ(spool.read_error(), 0);
}

INSTANTIATE_TEST_SUITE_P(Queues, StalledDiskTest, testing::Values(0, 8));

}  // namespace
}  // namespace proxyd::spool
