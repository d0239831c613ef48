#pragma once

#include <sys/types.h>

#include <optional>

#include "core/base/slice.h"
#include "core/os/fd.h"

namespace proxyd::io {

// A pipe for splice(), which moves pages from a socket or a file to a socket without copying them.
class Pipe {
 public:
  // Empty if no descriptors are available.
  static std::optional<Pipe> open();

  // These return a count or a negated errno, or 0 if a sandbox forbids splice(). Writing to a peer that has
  // gone raises SIGPIPE.
  ssize_t fill_from(int socket, size_t most);
  ssize_t fill_from(int file, uint64_t offset, size_t most);
  ssize_t drain_to(int socket, size_t most);
  // Reads `count` bytes back out. The pipe must hold that many.
  Slice take(size_t count);

 private:
  Pipe(os::Fd read_end, os::Fd write_end)
      : read_end_(std::move(read_end)), write_end_(std::move(write_end)) {}

  os::Fd read_end_;
  os::Fd write_end_;
};

}  // namespace proxyd::io
