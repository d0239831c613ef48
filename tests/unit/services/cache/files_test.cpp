#include "services/cache/support.h"

namespace proxyd::cache {
namespace {

// A file in a folder of its own, which a test may damage.
class FileTest : public testing::Test {
 protected:
  os::Fd open(std::string_view name) const { return open_in(folder_->get(), std::string(name), O_RDWR); }
  static void flip(const os::Fd& file, uint64_t offset) {
    char byte = 0;
    ASSERT_EQ(read_object_at(file.get(), offset, byte), 0);
    byte = static_cast<char>(byte ^ (1U << (offset % 8)));
    ASSERT_EQ(write_at(file.get(), offset, {&byte, 1}), 0);
  }

  test::ScratchFolder scratch_;
  os::SharedFd folder_ = os::share(scratch_.open());
};

class EntryFileTest : public FileTest {
 protected:
  static constexpr size_t kChunk = EntryFile::kChunkSize;
  static constexpr EntryName kName{7, 8, {9, 10, 11, 12}};

  // Writes in pieces that do not end where the chunks do.
  void write(size_t size) {
    body_ = body_of(size, size);
    extent_ = {};
    const EntryFile::Trailer trailer{"the head", 42};
    ASSERT_EQ(file_.append(extent_, std::array{body_.substr(0, size / 3)}, nullptr), 0);
    ASSERT_EQ(file_.append(extent_, std::array{body_.substr(size / 3)}, &trailer), 0);
  }
  int load(uint64_t largest_body = kMiB) { return file_.load(0, largest_body, loaded_ = {}); }

  EntryFile file_{folder_, kName};
  std::string_view body_;
  FileExtent extent_;
  EntryFile::Loaded loaded_;
};

TEST(EntryName, IsReadOnlyAsItIsWritten) {
  const EntryName name{0xa, UINT64_MAX, {1, 2, 3, UINT32_MAX}};
  EXPECT_EQ(name.to_string(), "a-ffffffffffffffff-1-2-ffffffff-3");
  EXPECT_EQ(EntryName::parse(name.to_string()).value().to_string(), name.to_string());
  for (const char* other : {"", "state", "1-2-3-4-5", "1-2-3-4-5-6-7", "1-2-3-4-5-6-", "01-2-3-4-5-6",
                            "A-2-3-4-5-6", "1-2-3-4-5-6.tmp", "100000000-2-3-4-5-6", "1--3-4-5-6"})
    EXPECT_FALSE(EntryName::parse(other)) << other;
}

TEST_F(EntryFileTest, GivesBackWhatWasWritten) {
  for (const size_t size :
       {size_t{0}, size_t{1}, kChunk - 1, kChunk, kChunk + 1, 3 * kChunk, 20 * kChunk + 5}) {
    SCOPED_TRACE(size);
    write(size);
    EXPECT_EQ(file_size(scratch_.path() / kName.to_string()), EntryFile::size_for(size, 8));
    ASSERT_EQ(load(), 0);
    EXPECT_TRUE(loaded_.body == body_);
    EXPECT_EQ(loaded_.trailer.head, "the head");
    EXPECT_EQ(loaded_.trailer.purges_checked, 42);
    ASSERT_EQ(load(/*largest_body=*/0), 0);
    EXPECT_EQ(loaded_.body.has_value(), size == 0);
  }
}

TEST_F(EntryFileTest, AChangeToAnyByteIsDetected) {
  write(kChunk + 100);
  const os::Fd file = open(kName.to_string());
  for (uint64_t offset = 0; offset < EntryFile::size_for(body_.size(), 8); ++offset) {
    flip(file, offset);
    ASSERT_EQ(load(offset % 2 == 0 ? 0 : kMiB), kDamaged) << offset;
    flip(file, offset);
  }
  EXPECT_EQ(load(), 0);
}

TEST_F(EntryFileTest, AnyOtherSizeIsDetected) {
  write(kChunk + 100);
  const os::Fd file = open(kName.to_string());
  const auto whole = static_cast<off_t>(EntryFile::size_for(body_.size(), 8));
  for (off_t size = whole + 64; size >= 0; --size) {
    ASSERT_EQ(ftruncate(file.get(), size), 0);
    ASSERT_EQ(load(), size == whole ? 0 : kDamaged) << size;
  }
}

TEST_F(EntryFileTest, AReadChecksItsOwnChunks) {
  write(2 * kChunk + 100);
  std::string room(EntryFile::room_for(kChunk + 100), '\0');
  flip(open(kName.to_string()), 5);
  EXPECT_EQ(file_.read(extent_, 0, kChunk, room), kDamaged);
  ASSERT_EQ(file_.read(extent_, kChunk, kChunk + 100, room), 0);
  EXPECT_TRUE(room.starts_with(body_.substr(kChunk)));
}

TEST_F(EntryFileTest, BytesInAnotherPlaceOrFileAreDetected) {
  write(2 * kChunk);
  EntryName other = kName;
  ++other.id;
  copy_file(scratch_.path() / kName.to_string(), scratch_.path() / other.to_string());
  EXPECT_EQ(EntryFile(folder_, other).load(0, kMiB, loaded_), kDamaged);

  const os::Fd file = open(kName.to_string());
  std::string chunk(EntryFile::room_for(kChunk), '\0');
  ASSERT_EQ(read_at(file.get(), chunk.size(), chunk), 0);
  ASSERT_EQ(write_at(file.get(), 0, chunk), 0);
  EXPECT_EQ(load(), kDamaged);
}

TEST_F(EntryFileTest, ANewHeadKeepsTheBodyAndItsFingerprint) {
  write(kChunk + 100);
  ASSERT_EQ(load(), 0);
  const uint32_t fingerprint = loaded_.fingerprint;
  for (const char* head : {"a head that is longer", "short"}) {
    ASSERT_EQ(file_.replace_trailer(extent_, {head, 43}), 0);
    ASSERT_EQ(load(), 0);
    EXPECT_EQ(loaded_.trailer.head, head);
    EXPECT_TRUE(loaded_.body == body_);
    EXPECT_EQ(loaded_.fingerprint, fingerprint);
  }
}

class StateFileTest : public FileTest {
 protected:
  // Each call offers another seed. Returns whether the file's own was kept.
  bool reopen() {
    const limits::SipKey offered{++openings_, 0};
    EXPECT_TRUE(state_.open(offered, *contents_));
    return contents_->seed != offered;
  }

  StateFile state_{folder_};
  std::unique_ptr<StateFile::Contents> contents_ = std::make_unique<StateFile::Contents>();
  uint64_t openings_ = 0;
};

TEST_F(StateFileTest, KeepsItsSeedAndPurgesAndCountsRuns) {
  EXPECT_FALSE(reopen());
  ASSERT_TRUE(state_.record({.number = kPurgesKept + 3, .text = 99}, StateFile::Durability::now));
  EXPECT_TRUE(reopen());
  EXPECT_EQ(contents_->run, 2);
  EXPECT_EQ(contents_->purges[3].text, 99);
  EXPECT_EQ(file_size(scratch_.path() / StateFile::kName), StateFile::size());
}

// The purges all have one form, so the preamble, the first and the last stand for the whole file.
TEST_F(StateFileTest, AChangeToAnyByteStartsItAnew) {
  reopen();
  const os::Fd file = open(StateFile::kName);
  for (uint64_t offset = 0; offset < StateFile::size(); ++offset) {
    if (offset == 104) offset = StateFile::size() - 48;
    flip(file, offset);
    ASSERT_FALSE(reopen()) << offset;
    ASSERT_EQ(contents_->run, 1);
  }
}

TEST_F(StateFileTest, AShortFileStartsAnewWithNoPurges) {
  reopen();
  for (const uint64_t size : {uint64_t{0}, uint64_t{56}, StateFile::size() / 2, StateFile::size() - 1}) {
    ASSERT_TRUE(state_.record({.number = 1}, StateFile::Durability::eventual));
    resize_file(scratch_.path() / StateFile::kName, size);
    EXPECT_FALSE(reopen()) << size;
    EXPECT_EQ(contents_->purges[1].number, 0);
  }
}

}  // namespace
}  // namespace proxyd::cache
