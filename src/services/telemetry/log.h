#pragma once

#include <cstdint>
#include <string_view>

#include "config/config.h"
#include "core/base/units.h"
#include "core/os/fd.h"

// The process's error log. Any thread may write to it, and in a worker no call blocks.
// Control characters in a message are escaped, so text from a client stays on its line.
namespace proxyd::telemetry {

using Level = config::LogLevel;

enum class Mode : uint8_t {
  direct,      // written by the caller; for the master, which forks and so cannot have threads
  background,  // written by a thread of its own
};

// Call before starting any thread. Until set_error_log(), lines go to standard error.
void start_error_log(Mode mode);
void set_error_log(os::Fd output, Level level);
// Flushes the log, waiting a bounded time. Call after every other thread has ended. Later lines go straight
// to standard error.
void stop_error_log();
// Returns the number of lines dropped since the last call.
uint64_t take_dropped_error_lines();

bool is_logged(Level level);
void log(Level level, std::string_view message);

// Rate-limits one kind of message that a client can trigger, to a short burst and then one a second. The next
// message logged says how many were suppressed.
class Throttle {
 public:
  // If this returns true, build the message and pass it to Throttle::log().
  bool admits(Level level, Instant now);
  void log(Level level, std::string_view message);

 private:
  Instant bucket_full_at_;
  uint64_t suppressed_ = 0;
};

}  // namespace proxyd::telemetry
