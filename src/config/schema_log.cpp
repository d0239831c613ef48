// The rows for the logs. See schema.cpp.

#include "config/schema.h"

namespace proxyd::config {

Type<Log> logs() {
  return section<Log>({
      {"access", &Log::access, log_target(CanBeOff::yes), "stdout",
       "Where to write the access log, which has one line for each request."},
      {"format", &Log::format, one_of<LogFormat>({"combined", "json"}), "combined",
       "The format of the access log. `combined` is nginx's format. `json` adds timings, the server, the "
       "request ID and the cause of an error."},
      {"error", &Log::error, log_target(CanBeOff::no), "stderr", "Where to write errors and other events."},
      {"level", &Log::level, one_of<LogLevel>({"debug", "info", "warn", "error"}), "info",
       "The lowest severity that is written to the error log."},
      {"slow_callback", &Log::slow_callback, duration({.off = kForever}), "50ms",
       "Log a warning when one callback blocks a worker's event loop for this long."},
  });
}

}  // namespace proxyd::config
