#pragma once

#include <cstdint>
#include <ctime>
#include <memory>
#include <string>
#include <string_view>

#include "base/pinned.h"
#include "base/units.h"
#include "io/loop.h"
#include "os/fd.h"
#include "os/ip_address.h"
#include "telemetry/line_writer.h"

namespace proxyd::telemetry {

// One finished request. The text is the client's, unescaped; empty where it sent none.
struct AccessRecord {
  os::IpAddress client;
  std::string_view request_line;
  std::string_view authorization;  // only a Basic user name is logged
  std::string_view referer;
  std::string_view user_agent;
  uint16_t status = 0;
  uint64_t body_bytes_sent = 0;
};

// A worker's access log. Writing never blocks the loop and, once warm, never allocates.
class AccessLog : Pinned {
 public:
  explicit AccessLog(io::Loop& loop);
  // Flushes, for a bounded time.
  ~AccessLog();

  // An empty descriptor turns the log off. Lines already written go to the old one.
  void set_output(os::Fd output);
  bool enabled() const { return enabled_; }
  void write(const AccessRecord& record);

 private:
  void append_time();

  io::Loop& loop_;
  std::unique_ptr<LineWriter> writer_;  // made when first needed, since it has a thread
  bool enabled_ = false;
  size_t longest_field_ = 0;
  std::string line_;
  std::string time_text_;
  time_t time_text_second_ = 0;
};

}  // namespace proxyd::telemetry
