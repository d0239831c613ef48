#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/log.h"
#include "request/request.h"
#include "services/telemetry/redactor.h"

namespace proxyd::frontend {

// Formats finished requests as lines of an access log whose format has variables. It reuses its buffers, so
// it stops allocating once they have grown.
class TemplateFormat {
 public:
  explicit TemplateFormat(const telemetry::Redactor& redactor) : redactor_(redactor) {}

  // Returns a line that ends in a newline and is valid until the next call. Unless `keeps_long_lines` is set,
  // the longest values are truncated so that the line fits in one atomic write.
  std::string_view render(const config::LogFormat& format, const request::Request& request,
                          bool keeps_long_lines);

 private:
  void read_values(const config::LogFormat& format, const request::Request& request);
  void write_text(const config::LogFormat& format, size_t longest_value);
  void write_json(const config::LogFormat& format, size_t longest_value);

  const telemetry::Redactor& redactor_;
  std::vector<std::string_view> values_;  // one for each part of each template, without credentials
  std::string line_;
};

}  // namespace proxyd::frontend
