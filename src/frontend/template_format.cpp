#include "frontend/template_format.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/text.h"
#include "frontend/value_redactor.h"
#include "request/template.h"
#include "services/telemetry/escape.h"
#include "services/telemetry/output.h"

namespace proxyd::frontend {
namespace {

using request::Template;

constexpr size_t kLongestValue = 16 * kKiB;
constexpr size_t kLongestLineInFile = 64 * kKiB;

constexpr auto kNumericVariables = std::to_array<std::string_view>(
    {"status", "grpc_status", "body_bytes_sent", "request_time", "msec", "remote_port", "server_port",
     "upstream_status", "upstream_queue_time", "upstream_connect_time", "upstream_header_time",
     "upstream_response_time"});

// The type depends on the variable and not on its value, since a log store wants one type for each field.
bool is_json_number(const Template& text, std::string_view first_value) {
  const request::Variable* variable = text.parts.size() == 1 ? text.parts.front().variable : nullptr;
  return variable != nullptr && first_value.find_first_not_of("0123456789.") == kNowhere &&
         std::ranges::find(kNumericVariables, variable->name) != kNumericVariables.end();
}

}  // namespace

std::string_view TemplateFormat::render(const config::LogFormat& format, const request::Request& request,
                                        bool keeps_long_lines) {
  read_values(format, request);
  const size_t longest_line = keeps_long_lines ? kLongestLineInFile : telemetry::kLongestAtomicLine;
  for (size_t longest_value = kLongestValue;;) {
    line_.clear();
    format.kind == config::LogFormat::Kind::json_template ? write_json(format, longest_value)
                                                          : write_text(format, longest_value);
    line_ += '\n';
    if (line_.size() <= longest_line || longest_value == config::kShortestLogValue) return line_;
    longest_value = std::max(std::min(longest_value, longest_line) * 3 / 4, config::kShortestLogValue);
  }
}

void TemplateFormat::read_values(const config::LogFormat& format, const request::Request& request) {
  const ValueRedactor redactor(redactor_, request);
  values_.clear();
  for (const config::LogFormat::Field& field : format.fields) {
    for (const Template::Part& part : field.value->parts)
      values_.push_back(part.is_text() ? std::string_view(part.text) : redactor.value_of(part));
  }
}

void TemplateFormat::write_text(const config::LogFormat& format, size_t longest_value) {
  const std::vector<Template::Part>& parts = format.fields.front().value->parts;
  for (size_t index = 0; index < parts.size(); ++index) {
    const std::string_view value = values_[index];
    if (parts[index].is_text()) {
      line_ += value;
    } else {
      telemetry::append_escaped(line_, value.empty() ? "-" : value, telemetry::Escape::quoted, longest_value);
    }
  }
}

void TemplateFormat::write_json(const config::LogFormat& format, size_t longest_value) {
  std::span<const std::string_view> rest = values_;
  for (const config::LogFormat::Field& field : format.fields) {
    const std::vector<Template::Part>& parts = field.value->parts;
    const std::span<const std::string_view> values = rest.first(parts.size());
    rest = rest.subspan(parts.size());
    line_ += line_.empty() ? "{\"" : ",\"";
    telemetry::append_json_text(line_, field.name, kLongestValue);
    line_ += "\":";
    if (std::ranges::all_of(values, &std::string_view::empty)) {
      line_ += "null";
    } else if (is_json_number(*field.value, values.front())) {
      line_ += values.front();
    } else {
      line_ += '"';
      for (size_t index = 0; index < parts.size(); ++index)
        telemetry::append_json_text(line_, values[index],
                                    parts[index].is_text() ? kLongestValue : longest_value);
      line_ += '"';
    }
  }
  line_ += '}';
}

}  // namespace proxyd::frontend
