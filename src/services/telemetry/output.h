#pragma once

#include <climits>
#include <cstdint>
#include <functional>
#include <string_view>

#include "core/os/fd.h"

namespace proxyd::telemetry {

// On a pipe, a longer line could be interleaved with another process's write.
inline constexpr size_t kLongestAtomicLine = PIPE_BUF;

// Writes to a log's descriptor, which other processes also write to, and keeps lines whole.
class Output {
 public:
  // Called when the output is full. It may wait for `fd`, and returns whether to try again.
  using RetryPolicy = std::function<bool(int fd)>;

  Output() = default;
  explicit Output(os::Fd fd);

  // Makes a pipe non-blocking. Otherwise another process can fill it between the poll and the write, which
  // then blocks.
  void never_block();
  // Returns the number of lines lost.
  uint64_t write(std::string_view lines, const RetryPolicy& should_retry);

 private:
  enum class Kind : uint8_t { file, socket, pipe };

  // These three return the number of bytes written.
  size_t append(std::string_view lines);
  size_t stream(std::string_view lines, const RetryPolicy& should_retry);
  size_t send(std::string_view bytes, const RetryPolicy& should_retry);

  os::Fd fd_;
  Kind kind_ = Kind::pipe;
  bool mid_line_ = false;
};

bool is_regular_file(int fd);
bool wait_until_writable(int fd, int timeout_ms);

}  // namespace proxyd::telemetry
