#pragma once

#include <memory>

#include "core/io/loop.h"

namespace proxyd::io {

// Supplies the blocks that a loop's sockets receive into.
class BufferSource {
 public:
  // Returns an empty slice with room for at least kSmallSize. With less room than `most`, it shortens the
  // receive from `socket` that follows at once.
  virtual Slice buffer_for(int socket, size_t most) = 0;

 protected:
  ~BufferSource() = default;
};

// A loop for a thread that has one or two sockets at a time. It waits with poll(), so adopting or detaching a
// socket takes no system call. It must not be asked to accept connections. `buffers` may be null.
Result<std::unique_ptr<Loop>> make_poll_loop(BufferSource* buffers);

}  // namespace proxyd::io
