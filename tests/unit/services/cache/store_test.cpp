#include <deque>
#include <fstream>

#include "services/cache/support.h"
#include "services/cache/waiter.h"

namespace proxyd::cache {
namespace {

using Refusal = Fill::Refusal;

// One worker's store, whose pages have bodies that follow from their numbers.
class StoreTest : public testing::Test {
 protected:
  explicit StoreTest(uint64_t disk = 0) : host_(disk) {}

  void TearDown() override {
    worker_.await_pool();
    worker_.finish_chores();
    EXPECT_EQ(Inspector(host_, store().epoch()).find_flaw_at_rest(), "");
  }

  Store& store() const { return worker_.store(); }
  bool open(uint64_t page, Reader& reader) const {
    return store().find(key_of(store(), page), {}, reader).kind == Store::Lookup::Kind::opened;
  }
  Store::Turn claim(uint64_t page, const Version& seen = {}) const {
    return store().claim(key_of(store(), page), seen, Store::Company::shared);
  }

  Refusal put(uint64_t page, size_t size) {
    Fill fill(store(), claim(page).pin, no_callback());
    fill.begin(0, 0, "head", size);
    fill.append(Slice::copy_of(body_of(page, size)));
    fill.finish();
    while (!fill.is_over()) worker_.turn();
    worker_.finish_chores();
    return fill.refusal();
  }
  void put_all(uint64_t first, uint64_t count, size_t size) {
    for (uint64_t page = first; page < first + count; ++page)
      ASSERT_EQ(put(page, size), Refusal::none) << page;
  }

  // Nothing if the body is lost.
  std::optional<std::string> read_body(Reader& reader) {
    while (reader.load_head() == Progress::wait) worker_.turn();
    if (reader.load_head() == Progress::lost) return {};
    for (std::string body;;) {
      const Read read = reader.read(body.size(), kBulkSize);
      if (read.kind == Read::Kind::end) return body;
      if (read.kind == Read::Kind::lost) return {};
      read.kind == Read::Kind::wait ? worker_.turn() : void(body += read.bytes.view());
    }
  }
  bool has(uint64_t page, size_t size) {
    Reader reader(no_callback());
    const std::optional<std::string> body = open(page, reader) ? read_body(reader) : std::nullopt;
    EXPECT_TRUE(!body || body == body_of(page, size)) << "page " << page << " has wrong bytes";
    return body.has_value();
  }
  size_t count(uint64_t first, uint64_t count, size_t size) {
    size_t found = 0;
    for (uint64_t page = first; page < first + count; ++page) found += has(page, size) ? 1 : 0;
    return found;
  }

  CacheHost host_;
  CacheWorker worker_{host_};
};

class DiskStoreTest : public StoreTest {
 protected:
  DiskStoreTest() : StoreTest(2 * kMiB) {}

  uint64_t size_of_files() const {
    uint64_t size = 0;
    for (const auto& file : std::filesystem::directory_iterator(host_.folder.path()))
      size += file.file_size();
    return size;
  }
  void replace_store() {
    host_.settings.memory.bytes += 64 * kKiB;
    ++host_.generation;
    worker_.reload();
  }
};

TEST_F(StoreTest, AScanDoesNotEvictWhatIsUsedAgain) {
  put_all(0, 20, 10'000);
  ASSERT_EQ(count(0, 20, 10'000), 20);
  put_all(100, 400, 10'000);
  EXPECT_EQ(count(0, 20, 10'000), 20);
  EXPECT_EQ(count(100, 300, 10'000), 0);
}

TEST_F(StoreTest, MostOfTheMemoryHoldsBodiesAndNoMore) {
  put_all(0, 200, 10'000);
  const size_t bytes = count(0, 200, 10'000) * 10'000;
  EXPECT_GT(bytes, host_.settings.memory.bytes / 2);
  EXPECT_LT(bytes, host_.settings.memory.bytes);
}

TEST_F(StoreTest, AFullIndexEvictsToo) {
  put_all(0, 1000, 0);
  EXPECT_EQ(count(0, 300, 0), 0);
  EXPECT_EQ(count(500, 500, 0), 500);
}

TEST_F(StoreTest, RefusesWhatWouldTakeHalfOfIt) {
  put_all(0, 10, 10'000);
  EXPECT_EQ(put(10, 512 * kKiB), Refusal::too_large);
  host_.settings.max_object = {5'000};
  worker_.reload();
  EXPECT_EQ(put(11, 5'001), Refusal::too_large);
  EXPECT_EQ(put(12, 5'000), Refusal::none);
  EXPECT_EQ(count(0, 12, 10'000), 10);
}

TEST_F(StoreTest, AReaderKeepsWhatIsEvicted) {
  put_all(0, 1, 100'000);
  Reader reader(no_callback());
  ASSERT_TRUE(open(0, reader));
  store().remove(reader.version());
  EXPECT_FALSE(has(0, 100'000));
  put_all(1, 200, 10'000);
  EXPECT_TRUE(read_body(reader) == body_of(0, 100'000));
}

TEST_F(StoreTest, TheOldestReaderLosesOutWhenReadersHoldHalf) {
  std::deque<Reader> readers;
  for (uint64_t page = 0; page < 5; ++page) {
    put_all(page, 1, 100'000);
    ASSERT_TRUE(open(page, readers.emplace_back(no_callback())));
    store().remove(readers.back().version());
  }
  put_all(100, 100, 10'000);
  EXPECT_FALSE(read_body(readers.front()));
  EXPECT_TRUE(read_body(readers.back()) == body_of(4, 100'000));
}

TEST_F(StoreTest, ACopyWithoutTheLockFailsIfItsBlocksWereReused) {
  put_all(0, 1, 10'000);
  const Inspector inspector(host_, store().epoch());
  const RecordIndex index = inspector.table.directory.find(key_of(store(), 0)).index;
  const Record snapshot = inspector.table[index];
  EXPECT_TRUE(Reader(no_callback()).open_copy(inspector.table, index, snapshot));
  store().remove(Version::of(index, snapshot));
  put_all(1, 1, 10'000);
  EXPECT_FALSE(Reader(no_callback()).open_copy(inspector.table, index, snapshot));
}

TEST_F(StoreTest, OthersWaitForAClaimAndReadItAsItFills) {
  Fill fill(store(), claim(0).pin, no_callback());
  Store::Turn second = claim(0);
  ASSERT_EQ(second.kind, Store::Turn::Kind::wait);
  Waiter waiter(store().loop(), no_callback());
  waiter.watch(std::move(second.pin));
  EXPECT_EQ(waiter.check(), Waiter::Verdict::waiting);
  fill.begin(0, 0, "head", {});
  fill.append(Slice::copy_of("start"));
  EXPECT_EQ(waiter.check(), Waiter::Verdict::answered);
  EXPECT_EQ(claim(0).kind, Store::Turn::Kind::changed);

  Reader reader(no_callback());
  ASSERT_TRUE(open(0, reader));
  ASSERT_EQ(reader.load_head(), Progress::ready);
  EXPECT_EQ(reader.read(0, 100).bytes.view(), "start");
  EXPECT_EQ(reader.read(5, 100).kind, Read::Kind::wait);
  fill.end(State::failed);
  EXPECT_EQ(reader.read(5, 100).kind, Read::Kind::lost);
  EXPECT_FALSE(open(0, reader));
}

TEST_F(StoreTest, AClaimFromBeforeAnInvalidationStoresNothing) {
  Fill fill(store(), claim(0).pin, no_callback());
  store().purger().invalidate({"example.test", path_of(0)});
  EXPECT_EQ(fill.begin(0, 0, "head", 0), Refusal::superseded);
}

TEST_F(StoreTest, AResponseCountsAsPurgedOnceTheLogHasMovedPastIt) {
  Purger& purger = store().purger();
  const auto is_purged_after = [&](uint64_t checked) {
    return purger.is_purged({}, checked, {"a", "/"}, "kept");
  };
  for (size_t count = 0; count < kPurgesKept + 1; ++count)
    purger.purge({Purge::Kind::tag, "", "other"}, nullptr);
  EXPECT_TRUE(is_purged_after(0));
  EXPECT_FALSE(is_purged_after(2));
}

TEST_F(DiskStoreTest, FilesStayWithinTheBound) {
  for (uint64_t page = 0; page < 60; ++page) {
    put_all(page, 1, page % 2 == 0 ? 30'000 : 150'000);
    ASSERT_LE(size_of_files(), host_.settings.disk.bytes);
  }
  EXPECT_GT(size_of_files(), host_.settings.disk.bytes * 3 / 4);
  host_.settings.disk = {kMiB};
  worker_.reload();
  worker_.finish_chores();
  EXPECT_LE(size_of_files(), kMiB);
}

TEST_F(DiskStoreTest, WhatLeavesMemoryIsReadFromDisk) {
  put_all(0, 30, 50'000);
  EXPECT_EQ(count(0, 30, 50'000), 30);
}

TEST_F(DiskStoreTest, AScanDoesNotEvictFilesThatAreUsedAgain) {
  put_all(0, 5, 100'000);
  ASSERT_EQ(count(0, 5, 100'000), 5);
  put_all(100, 50, 100'000);
  EXPECT_EQ(count(0, 5, 100'000), 5);
}

TEST_F(DiskStoreTest, ARemovedFileLastsAsLongAsItsReader) {
  put_all(0, 1, 300'000);
  Reader reader(no_callback());
  ASSERT_TRUE(open(0, reader));
  while (reader.load_head() == Progress::wait) worker_.turn();
  store().remove(reader.version());
  worker_.finish_chores();
  EXPECT_TRUE(read_body(reader) == body_of(0, 300'000));
  reader.close();
  worker_.finish_chores();
  EXPECT_EQ(size_of_files(), StateFile::size());
}

TEST_F(DiskStoreTest, ANewStoreLoadsTheFolderAndItsPurges) {
  put_all(0, 2, 1'000);
  put_all(2, 2, 100'000);
  bool is_done = false;
  worker_.cache.purge({Purge::Kind::tag, "", "old"}, [&](const Result<>& result) { is_done = bool(result); });
  worker_.finish_chores();
  ASSERT_TRUE(is_done);
  std::ofstream(host_.folder.path() / "stray") << "text";
  replace_store();
  EXPECT_EQ(count(0, 2, 1'000) + count(2, 2, 100'000), 4);
  EXPECT_TRUE(store().purger().is_purged({}, 0, {"a", "/"}, "old"));
  EXPECT_FALSE(store().purger().is_purged({}, 0, {"a", "/"}, "new"));
}

TEST_F(DiskStoreTest, WithoutItsStateAFolderIsEmptied) {
  put_all(0, 3, 1'000);
  std::filesystem::remove(host_.folder.path() / StateFile::kName);
  replace_store();
  EXPECT_EQ(count(0, 3, 1'000), 0);
  EXPECT_EQ(size_of_files(), StateFile::size());
}

}  // namespace
}  // namespace proxyd::cache
