#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <thread>

#include "core/base/pinned.h"
#include "core/base/units.h"
#include "core/os/fd.h"

namespace proxyd::telemetry {

// A thread that writes the lines of any number of logs. It queues a bounded number of bytes for them all, and
// has all signals blocked.
class LogThread : Pinned {
 public:
  // One descriptor, with the lines that wait for it.
  struct Stream;
  using StreamPtr = std::shared_ptr<Stream>;

  // Lines are batched for `batch_time`.
  explicit LogThread(Duration batch_time);
  // Waits a bounded time for the thread to flush.
  ~LogThread();

  static StreamPtr open(os::Fd output);
  // `line` must end in a newline.
  void write(const StreamPtr& stream, std::string_view line);
  // The thread closes the stream after its last lines, but no longer waits long for a reader that is stuck.
  void close(StreamPtr stream);
  // Returns the number of lines dropped since the last call.
  uint64_t take_dropped();

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace proxyd::telemetry
