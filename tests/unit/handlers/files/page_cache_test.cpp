#include <fcntl.h>
#include <gtest/gtest.h>

#include "core/os/fd.h"
#include "handlers/files/local_devices.h"
#include "handlers/files/resident_ranges.h"

namespace proxyd::files {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart{100s};

TEST(ResidentRanges, KnowsOnlyWhatWasJustReadOfOneVersion) {
  ResidentRanges resident;
  struct stat file {};
  file.st_ino = 7;
  resident.add(file, {kMiB + 100, 1000}, kStart);
  const Instant earlier = kStart - 1ms;
  EXPECT_TRUE(resident.has_read_since(earlier, file, {kMiB + 100, 1000}));
  EXPECT_TRUE(resident.has_read_since(earlier, file, {kMiB + 500, 10}));
  EXPECT_FALSE(resident.has_read_since(kStart, file, {kMiB + 100, 1000}));
  for (const http::ByteRange other : {http::ByteRange{kMiB + 99, 10}, {kMiB + 100, 1001}, {100, 1000}})
    EXPECT_FALSE(resident.has_read_since(earlier, file, other)) << other.offset;
  ++file.st_ctim.tv_nsec;
  EXPECT_FALSE(resident.has_read_since(earlier, file, {kMiB + 100, 1000}));
}

TEST(ResidentRanges, AWindowEndsAtTheNextMebibyte) {
  EXPECT_EQ(ResidentRanges::first_window_of({kMiB - 1, 5}).length, 1U);
  EXPECT_EQ(ResidentRanges::first_window_of({kMiB, 3 * kMiB}).length, kMiB);
  EXPECT_EQ(ResidentRanges::first_window_of({10, 5}).length, 5U);
}

TEST(LocalDevices, ForgetsAfterTenSecondsAndBeyondSixtyFour) {
  LocalDevices devices;
  for (dev_t device = 0; device <= 64; ++device) devices.add(device, kStart);
  EXPECT_FALSE(devices.contains(0, kStart));
  EXPECT_TRUE(devices.contains(1, kStart + 9s));
  EXPECT_FALSE(devices.contains(1, kStart + 10s));
}

TEST(LocalDevices, AnUnknownFileSystemIsNotLocal) {
  EXPECT_FALSE(is_on_local_file_system(os::Fd(open("/proc/self/stat", O_RDONLY | O_CLOEXEC)).get()));
}

}  // namespace
}  // namespace proxyd::files
