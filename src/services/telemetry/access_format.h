#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

#include "config/config.h"
#include "core/base/units.h"
#include "core/os/ip_address.h"

namespace proxyd::telemetry {

// Where a request's time went.
struct Timings {
  Duration total{};  // from the request's first byte to the response's last
  Duration queue{};
  Duration backend{};

  Duration client() const { return std::max(total - queue - backend, Duration::zero()); }
};

// One finished request. Text fields are unescaped, and empty if absent.
struct AccessRecord {
  struct Error {
    std::string_view type;
    std::string_view reason;
    std::string_view cause;
    std::string_view setting;
  };

  os::IpAddress client;
  std::string_view request_line;
  std::string_view host;
  std::string_view authorization;  // only a Basic user name is logged
  std::string_view referer;
  std::string_view user_agent;
  std::string_view request_id;
  std::string_view backend;
  std::string_view server;
  uint16_t status = 0;
  uint64_t body_bytes_received = 0;
  uint64_t body_bytes_sent = 0;
  Timings timings;
  Error error;
};

// Formats records as log lines. It does not allocate once its buffers have grown.
class AccessFormat {
 public:
  void set_format(config::LogFormat format);
  // Only a regular file keeps long lines whole, so fields are truncated to a shorter limit for any other
  // output.
  void set_for_file(bool for_file) { for_file_ = for_file; }
  // The result ends in a newline, and is valid until the next call.
  std::string_view render(const AccessRecord& record, WallTime now);

 private:
  void render_combined(const AccessRecord& record, WallTime now, size_t most);
  void render_json(const AccessRecord& record, WallTime now, size_t most);
  void append_second(WallTime now);

  config::LogFormat format_ = config::LogFormat::combined;
  bool for_file_ = false;
  std::string line_;
  std::string second_text_;
  time_t second_ = 0;
};

}  // namespace proxyd::telemetry
