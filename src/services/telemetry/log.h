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
  direct,      // written by the caller: for the master, which forks and so has no threads
  background,  // written by a thread of its own
};

// Call before starting any thread. Until set_error_log(), lines go to standard error.
void start_error_log(Mode mode);
void set_error_log(os::Fd output, Level level);
// Flushes, for a bounded time. Call after every other thread has ended; later lines go straight to standard
// error.
void stop_error_log();
// How many lines could not be written, since the last call.
uint64_t take_dropped_error_lines();

bool is_logged(Level level);
void log(Level level, std::string_view message);

// Rations one kind of message that a client can cause: a short burst, then one a second. The next one logged
// says how many were left out.
class Throttle {
 public:
  // If true, build the message and pass it to log() here.
  bool admits(Level level, Instant now);
  void log(Level level, std::string_view message);

 private:
  Instant paid_until_;
  uint64_t left_out_ = 0;
};

}  // namespace proxyd::telemetry
