#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/pinned.h"
#include "core/base/slice.h"
#include "core/os/shared_fd.h"

namespace proxyd::spool {

// An unlinked file. Every function blocks, and returns 0 or an errno.
class SpoolFile : Pinned {
 public:
  // Creates the file in `folder` if it does not exist yet. Returns kNoFolder if it must and `folder` is null.
  int write(const os::SharedFd& folder, uint64_t offset, const std::vector<Slice>& pieces);
  int read(uint64_t offset, std::span<char> into) const;
  // Returns that range's space to the file system.
  int punch_hole(uint64_t offset, uint64_t size);

  // Call these only while no write is running.
  bool exists() const { return static_cast<bool>(fd_); }
  os::Fd take_fd() { return std::move(fd_); }

 private:
  os::Fd fd_;
};

}  // namespace proxyd::spool
