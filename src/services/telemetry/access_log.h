#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/log.h"
#include "core/base/pinned.h"
#include "core/os/fd.h"
#include "services/telemetry/log_thread.h"

namespace proxyd::telemetry {

// A worker's access logs: the main one, and those that routes name. Writing never blocks the loop, and does
// not allocate once its buffers have grown. All files share one thread and all pipes another, so a reader
// that stalls holds up no file.
class AccessLog : Pinned {
 public:
  // One log's output.
  class Sink : Pinned {
   public:
    Sink(LogThread& thread, os::Fd output, bool is_file);
    ~Sink();

    // Only a file keeps a long line whole when several processes write to it.
    bool keeps_long_lines() const { return is_file_; }
    // `line` ends in a newline.
    void write(std::string_view line) { thread_.write(stream_, line); }

   private:
    LogThread& thread_;
    LogThread::StreamPtr stream_;
    bool is_file_;
  };

  // An empty descriptor turns the main log off. Lines already written go to the old output.
  void set_output(os::Fd output);
  // Keeps a route's log open for as long as anything else owns `target`. So a request that outlasts its
  // config still has its log.
  void keep_open(const config::SharedLogTarget& target);
  // Does nothing unless the log with this LogTarget::name() is being kept open.
  void set_route_output(std::string_view name, os::Fd output);
  // Closes the routes' logs that no config or request can write to any more.
  void close_unused();

  // Returns null if the log is off. A null `target` stands for the main log.
  Sink* find(const config::LogTarget* target);
  // Returns the number of lines dropped since the last call.
  uint64_t take_dropped();

 private:
  struct RouteSink {
    std::unique_ptr<Sink> sink;
    std::vector<std::weak_ptr<const config::LogTarget>> users;  // one for each config that names it
    uint64_t last_kept = 0;
  };

  std::unique_ptr<Sink> open(os::Fd output);

  // Each starts on first use. Destroying one flushes it, waiting a bounded time.
  std::unique_ptr<LogThread> file_thread_;
  std::unique_ptr<LogThread> pipe_thread_;
  std::unique_ptr<Sink> main_;
  std::map<std::string, RouteSink, std::less<>> routes_;
  uint64_t times_kept_ = 0;
  uint64_t lines_without_log_ = 0;
};

}  // namespace proxyd::telemetry
