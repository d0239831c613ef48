#pragma once

#include <climits>
#include <cstdint>
#include <functional>
#include <string_view>

#include "core/os/fd.h"

namespace proxyd::telemetry {

// On a pipe, a longer line could be split by another process's.
inline constexpr size_t kLongestAtomicLine = PIPE_BUF;

// A log's descriptor, which other processes write to as well. It keeps lines whole.
class Output {
 public:
  // Asked when the reader has no room. It may wait for `fd`, and says whether to try again.
  using Patience = std::function<bool(int fd)>;

  Output() = default;
  explicit Output(os::Fd fd);

  // Without this, another process can fill a pipe between the check for room and the write, which then waits.
  void never_block();
  // Returns how many of the lines were lost.
  uint64_t write(std::string_view lines, const Patience& patience);

 private:
  enum class Kind : uint8_t { file, socket, pipe };

  // These return how many bytes went.
  size_t append(std::string_view lines);
  size_t stream(std::string_view lines, const Patience& patience);
  size_t send(std::string_view bytes, const Patience& patience);

  os::Fd fd_;
  Kind kind_ = Kind::pipe;
  bool mid_line_ = false;
};

bool is_regular_file(int fd);
bool wait_until_writable(int fd, int timeout_ms);

}  // namespace proxyd::telemetry
