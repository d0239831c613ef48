#pragma once

#include <sys/types.h>

#include <optional>

#include "core/base/slice.h"
#include "core/os/fd.h"

namespace proxyd::io {

// Carries pages from one socket to another, so that their bytes are never copied.
class Pipe {
 public:
  // Nothing if there are no descriptors to spare.
  static std::optional<Pipe> open();

  // Each gives a count or a negated errno; 0 also where a sandbox does not allow it. Writing to a peer that
  // has gone raises SIGPIPE.
  ssize_t fill_from(int socket, size_t most);
  ssize_t drain_to(int socket, size_t most);
  // It must hold that many.
  Slice take(size_t count);

 private:
  Pipe(os::Fd outlet, os::Fd inlet) : outlet_(std::move(outlet)), inlet_(std::move(inlet)) {}

  os::Fd outlet_;
  os::Fd inlet_;
};

}  // namespace proxyd::io
