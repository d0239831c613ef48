#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "frontend/template_format.h"
#include "request/request.h"
#include "services/telemetry/redactor.h"

namespace proxyd::frontend {

// Formats finished requests as access log lines. It reuses one buffer, so it stops allocating once that has
// grown.
class AccessFormat {
 public:
  explicit AccessFormat(const telemetry::Redactor& redactor) : redactor_(redactor), templates_(redactor) {}

  // Returns a line that ends in a newline and is valid until the next call. Unless `keeps_long_lines` is set,
  // long fields are truncated so that the line fits in one atomic write.
  std::string_view render(const config::LogFormat& format, const request::Request& request, WallTime now,
                          bool keeps_long_lines);

 private:
  // The two values that may hold a job's ID, with any such ID shortened.
  struct Redacted {
    std::string_view request_line;
    std::string_view referer;
  };

  // The start of a time, which is formatted once a second.
  struct SecondText {
    time_t second = 0;
    std::string text;
  };

  Redacted redact(const request::Request& request) const;
  void render_combined(const request::Request& request, const Redacted& redacted, WallTime now,
                       size_t max_size);
  void render_json(const request::Request& request, const Redacted& redacted, WallTime now, size_t max_size);
  void append_second(WallTime now, bool is_json);

  const telemetry::Redactor& redactor_;
  TemplateFormat templates_;
  std::string line_;
  SecondText combined_second_;
  SecondText json_second_;
};

}  // namespace proxyd::frontend
