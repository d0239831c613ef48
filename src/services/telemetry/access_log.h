#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/base/pinned.h"
#include "core/io/loop.h"
#include "core/os/fd.h"

namespace proxyd::telemetry {

// A worker's access log. Writing never blocks the loop, and does not allocate once its buffers have grown.
class AccessLog : Pinned {
 public:
  explicit AccessLog(io::Loop& loop);
  // Flushes the log, waiting a bounded time.
  ~AccessLog();

  // An empty descriptor turns the log off. Lines already written go to the old output.
  void set_output(os::Fd output);
  bool enabled() const { return enabled_; }
  // Only a file keeps a long line whole when several processes write to it.
  bool keeps_long_lines() const { return is_file_; }
  // `line` ends in a newline.
  void write(std::string_view line);
  // Returns the number of lines dropped since the last call.
  uint64_t take_dropped();

 private:
  struct Logger;

  io::Loop& loop_;
  std::unique_ptr<Logger> logger_;  // created on first use, since it starts a thread
  bool enabled_ = false;
  bool is_file_ = false;
};

}  // namespace proxyd::telemetry
