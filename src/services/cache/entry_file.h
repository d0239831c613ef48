#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/os/shared_fd.h"
#include "services/cache/file_io.h"
#include "services/cache/record.h"

namespace proxyd::cache {

// A file's name has all that the index needs, so that a store is loaded without opening its files.
struct EntryName {
  // Nothing for a name that to_string() does not give.
  static std::optional<EntryName> parse(std::string_view name);
  std::string to_string() const;

  uint32_t store = 0;  // tells this store's files from those of one whose state was lost
  uint64_t id = 0;
  Key key;
};

// One response on disk: its body in chunks that each end in a checksum, then its head, then a footer. The
// head comes last so that a 304 can replace it.
//
// Every call opens the file afresh, so a slow reader holds no descriptor. The calls block, and return 0 or an
// errno.
class EntryFile {
 public:
  static constexpr size_t kChunkSize = 16 * kKiB;

  struct Trailer {
    std::string head;
    uint64_t purges_checked = 0;
  };
  struct Loaded {
    Trailer trailer;
    FileExtent extent;
    std::optional<std::string> body;
    uint32_t fingerprint = 0;  // changes when something else writes to the file
  };

  EntryFile(os::SharedFd folder, const EntryName& name) : folder_(std::move(folder)), name_(name) {}

  static uint64_t size_for(uint64_t body_size, size_t head_size);

  // Adds to the body, and advances `extent`. An empty extent makes the file. A trailer completes it.
  int append(FileExtent& extent, std::span<const std::string_view> pieces, const Trailer* trailer) const;
  int replace_trailer(const FileExtent& extent, const Trailer& trailer) const;
  // Cuts the trailer off, so that the file can no longer be loaded, though its body can still be read.
  int spoil(const FileExtent& extent) const;
  // Reads the trailer, and the body too if it has no more than `largest_body` bytes. A larger body is checked
  // to its end, unless the file's fingerprint is still `verified`.
  int load(uint32_t verified, uint64_t largest_body, Loaded& loaded) const;
  // Reads from `offset`, which starts a chunk, to the end of a chunk or of the extent. `room` must hold
  // room_for(size) bytes, and the first `size` of them are the result.
  int read(const FileExtent& extent, uint64_t offset, size_t size, std::span<char> room) const;
  static size_t room_for(size_t size);
  void remove() const;

 private:
  os::Fd open(int flags) const { return open_in(folder_->get(), name_.to_string(), flags); }
  uint32_t first_checksum(uint64_t offset) const;
  std::string encode(const FileExtent& extent, const Trailer& trailer) const;
  int read_trailer(int file, uint64_t file_size, Loaded& loaded) const;
  int read_from(int file, const FileExtent& extent, uint64_t offset, size_t size, std::span<char> room) const;

  os::SharedFd folder_;
  EntryName name_;
};

}  // namespace proxyd::cache
