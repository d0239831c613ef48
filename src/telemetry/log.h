#pragma once

#include <string_view>

#include "base/units.h"
#include "config/config.h"

// The process's error log. Any thread may write to it, and in a worker no call blocks.
// Control characters in a message are escaped, so text from a client stays on its line.
namespace proxyd::telemetry {

using Level = config::LogLevel;

bool is_logged(Level level);
void log(Level level, std::string_view message);

// Rations one kind of message that a client can cause: a short burst, then one a second. The next one logged
// says how many were left out.
class Throttle {
 public:
  // If true, build the message and pass it to log() here.
  bool admits(Level level, Instant now);
  void log(Level level, std::string_view message);
};

}  // namespace proxyd::telemetry
