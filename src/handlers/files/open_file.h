#pragma once

#include <memory>
#include <span>

#include "core/base/slice.h"
#include "handlers/files/lookup.h"
#include "handlers/files/resident_ranges.h"
#include "services/spool/file_closer.h"

namespace proxyd::files {

// What a lookup found, and the ways to read it. Several responses and pool tasks may share one. It is made
// and destroyed on the loop, and never blocks the loop to close its file.
class OpenFile : Pinned {
 public:
  // A file of up to this size is read in one piece, so that it need not stay open.
  static constexpr size_t kLargestWhole = 64 * kKiB;

  explicit OpenFile(std::weak_ptr<spool::FileCloser> closer) : closer_(std::move(closer)) {}
  ~OpenFile();

  const LookupResult& found() const { return found_; }
  void set_found(LookupResult found) { found_ = std::move(found); }
  int fd() const { return found_.opened.fd.get(); }
  uint64_t size() const { return static_cast<uint64_t>(found_.opened.status.st_size); }
  // The whole file once it has been read, and otherwise empty.
  const Slice& content() const { return content_; }

  // These are for the loop, and never wait for the disk.

  // Whether sendfile() would find `range`, which lies in one window, in the page cache.
  bool is_resident(http::ByteRange range, const ResidentRanges& resident, Instant now);
  // Returns as much of the start of `range` as is in the page cache.
  Slice read_cached(http::ByteRange range, const ResidentRanges& resident, Instant now);
  // Sets content() if the whole file is in the page cache.
  void read_whole_if_cached(ResidentRanges& resident, Instant now);
  // Sets content() from what preload() read.
  void take_preloaded(ResidentRanges& resident, Instant now);
  // Closes a file that was opened just now, and so has not been unlinked since.
  void close_now() { found_.opened.fd.reset(); }

  // These block, and are for the disk pool.

  // Reads and closes a file of up to `most` bytes. A failure becomes the lookup's error.
  void preload(size_t most);
  // Fills `into`. Returns 0, an errno, or ENODATA if the file ends first.
  int read(uint64_t offset, std::span<char> into) const;
  // Brings `range` into the page cache without copying it. Returns false if that fails.
  bool prefetch(http::ByteRange range) const;

 private:
  ssize_t read_without_waiting(uint64_t offset, std::span<char> into);
  void note_whole_read(ResidentRanges& resident, Instant now) const;

  std::weak_ptr<spool::FileCloser> closer_;
  LookupResult found_;
  std::string preloaded_;  // a pool thread may not use the loop's blocks
  Slice content_;
  bool supports_nowait_ = true;  // tmpfs and overlayfs, among others, do not
};

}  // namespace proxyd::files
