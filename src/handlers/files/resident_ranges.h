#pragma once

#include <sys/stat.h>

#include <array>

#include "core/base/units.h"
#include "protocol/http/ranges.h"

namespace proxyd::files {

// Remembers which parts of files were read lately, and so are in the page cache. The kernel tells
// that only to a file's owner, and sendfile() has no way to refuse rather than wait for the disk.
class ResidentRanges {
 public:
  // A file is tracked in windows of this size.
  static constexpr uint64_t kWindow = kMiB;

  // The part of `range` that is in the same window as its first byte.
  static http::ByteRange first_window_of(http::ByteRange range);

  // For both of these, `range` must lie in one window.
  void add(const struct stat& file, http::ByteRange range, Instant now);
  bool has_read_since(Instant since, const struct stat& file, http::ByteRange range) const;

 private:
  static constexpr size_t kSlots = 1024;

  struct Version {
    explicit Version(const struct stat& file = {});
    bool operator==(const Version&) const = default;

    dev_t device;
    ino_t inode;
    time_t changed_seconds;
    int64_t changed_nanoseconds;
  };
  struct Entry {
    Version version;
    http::ByteRange range;
    Instant read_at;
  };

  static size_t slot_of(const struct stat& file, uint64_t offset);

  std::array<Entry, kSlots> entries_;  // a new entry replaces whatever has its slot
};

}  // namespace proxyd::files
