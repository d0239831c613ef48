#include "handlers/files/resident_ranges.h"

#include <algorithm>

namespace proxyd::files {

ResidentRanges::Version::Version(const struct stat& file)
    : device(file.st_dev),
      inode(file.st_ino),
      changed_seconds(file.st_ctim.tv_sec),
      changed_nanoseconds(file.st_ctim.tv_nsec) {}

http::ByteRange ResidentRanges::first_window_of(http::ByteRange range) {
  return {range.offset, std::min(range.length, kWindow - range.offset % kWindow)};
}

size_t ResidentRanges::slot_of(const struct stat& file, uint64_t offset) {
  return ((file.st_ino * 0x9e3779b97f4a7c15U >> 32) + offset / kWindow) % kSlots;
}

void ResidentRanges::add(const struct stat& file, http::ByteRange range, Instant now) {
  entries_[slot_of(file, range.offset)] = {Version(file), range, now};
}

bool ResidentRanges::has_read_since(Instant since, const struct stat& file, http::ByteRange range) const {
  const Entry& entry = entries_[slot_of(file, range.offset)];
  return since < entry.read_at && entry.version == Version(file) && entry.range.offset <= range.offset &&
         range.offset + range.length <= entry.range.offset + entry.range.length;
}

}  // namespace proxyd::files
