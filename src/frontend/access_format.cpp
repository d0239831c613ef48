#include "frontend/access_format.h"

#include <array>

#include "core/base/text.h"
#include "frontend/fault_log.h"
#include "protocol/http/credentials.h"
#include "services/telemetry/escape.h"
#include "services/telemetry/output.h"

namespace proxyd::frontend {
namespace {

using namespace std::chrono_literals;
using http::FieldId;
using request::Request;
using telemetry::kLongestAtomicLine;

// The limits apply to the escaped text. The short limits are chosen so that a whole line fits in one atomic
// pipe write.
constexpr size_t kLongestUser = 128;
constexpr size_t kLongestWord = 64;
constexpr size_t kLongestName = 160;
constexpr size_t kLongestHost = 264;
constexpr size_t kLongestField = 16 * kKiB;
constexpr size_t kShortCombinedField = 1250;
constexpr size_t kShortJsonField = 650;

// A name with no password is an API key, so it is not returned.
std::string_view logged_user(const Request& request) {
  const auto login = http::parse_basic_credentials(request.head.fields, request.arena());
  return login && !login->password.empty() ? login->user : "";
}

void append_field(std::string& line, std::string_view text, size_t max_size) {
  telemetry::append_escaped(line, text.empty() ? "-" : text, telemetry::Escape::quoted, max_size);
}

// Log parsers treat the first '[' as the start of the time, so a user name must not contain one.
void append_user(std::string& line, std::string_view user) {
  const size_t start = line.size();
  append_field(line, user, kLongestUser);
  std::replace(line.begin() + static_cast<ptrdiff_t>(start), line.end(), '[', '?');
}

void append_padded(std::string& line, uint64_t number, size_t width) {
  const Digits digits(number);
  line.append(width - digits.view().size(), '0').append(digits.view());
}

// In the next three functions, `key` includes its punctuation.
void add_text(std::string& line, std::string_view key, std::string_view text, size_t max_size) {
  line += key;
  if (text.empty()) {
    line += "null";
    return;
  }
  line += '"';
  telemetry::append_json_text(line, text, max_size);
  line += '"';
}

void add_count(std::string& line, std::string_view key, uint64_t count) {
  line.append(key).append(Digits(count).view());
}

void add_seconds(std::string& line, std::string_view key, Duration time) {
  add_count(line, key, time / 1s);
  line += '.';
  append_padded(line, time % 1s / 1us, 6);
}

void add_timings(std::string& line, const Request& request) {
  const Duration total = request.outcome.total_time;
  const request::BackendTrace& backend = request.backend;
  add_seconds(line, R"(,"timings":{"total":)", total);
  add_seconds(line, R"(,"client":)", std::max(total - backend.queued - backend.at_backend, Duration::zero()));
  add_seconds(line, R"(,"queue":)", backend.queued);
  add_seconds(line, R"(,"backend":)", backend.at_backend);
  line += '}';
}

void add_cache_result(std::string& line, const telemetry::CacheResult& result) {
  if (result.status == telemetry::CacheStatus::none) return;
  add_text(line, R"(,"cache":{"status":)", result.status_name(), kLongestWord);
  add_text(line, R"(,"reason":)", result.reason_name(), kLongestWord);
  line += '}';
}

void add_error(std::string& line, const Request& request) {
  const std::optional<http::Fault>& fault = request.outcome.fault;
  if (!fault) return add_text(line, R"(,"error":)", {}, 0);
  add_text(line, R"(,"error":{"type":)", fault->proxy_status(), kLongestWord);
  add_text(line, R"(,"reason":)", fault->reason(), kLongestWord);
  add_text(line, R"(,"cause":)", fault->cause, kLongestName);
  add_text(line, R"(,"setting":)", setting_of(*fault, request), kLongestName);
  line += '}';
}

}  // namespace

std::string_view AccessFormat::render(const config::LogFormat& format, const Request& request, WallTime now,
                                      bool keeps_long_lines) {
  if (!format.fields.empty()) return templates_.render(format, request, keeps_long_lines);
  const Redacted redacted = redact(request);
  if (format.kind == config::LogFormat::Kind::json) {
    render_json(request, redacted, now, kLongestField);
    if (!keeps_long_lines && line_.size() > kLongestAtomicLine)
      render_json(request, redacted, now, kShortJsonField);
  } else {
    render_combined(request, redacted, now, kLongestField);
    // The combined format is truncated even in a file, because GoAccess splits a longer line into several.
    if (line_.size() >= kLongestAtomicLine) render_combined(request, redacted, now, kShortCombinedField);
  }
  return line_;
}

AccessFormat::Redacted AccessFormat::redact(const Request& request) const {
  Arena& arena = request.arena();
  std::string_view referer = request.head.fields.value_of(FieldId::referer);
  // A page that polls a job may have the job's ID anywhere in its own URL.
  if (!referer.empty() && redactor_.may_hold_ticket(request.head.line, arena))
    referer = telemetry::shorten_ids(referer, arena);
  return {redactor_.redact(request.head.line, arena), redactor_.redact(referer, arena)};
}

void AccessFormat::render_combined(const Request& request, const Redacted& redacted, WallTime now,
                                   size_t max_size) {
  line_.clear();
  os::IpAddress::Text address;
  // Log analysers reject a line that does not start with an IP address.
  line_.append(request.client.address.is_unix() ? "127.0.0.1" : request.client.address.format(address))
      .append(" - ");
  append_user(line_, logged_user(request));
  append_second(now, /*is_json=*/false);
  append_field(line_, redacted.request_line, max_size);
  line_.append("\" ").append(Digits(request.outcome.status).view()).append(" ");
  line_.append(Digits(request.outcome.body_bytes_sent).view()).append(" \"");
  append_field(line_, redacted.referer, max_size);
  line_.append("\" \"");
  append_field(line_, request.head.fields.value_of(FieldId::user_agent), max_size);
  line_.append("\"\n");
}

void AccessFormat::render_json(const Request& request, const Redacted& redacted, WallTime now,
                               size_t max_size) {
  line_.clear();
  os::IpAddress::Text address;
  std::string_view words = redacted.request_line;
  append_second(now, /*is_json=*/true);
  append_padded(line_, now.time_since_epoch() % 1s / 1ms, 3);
  add_text(line_, R"(Z","client":)", request.client.address.format(address), kLongestWord);
  add_text(line_, R"(,"user":)", logged_user(request), kLongestWord);
  add_text(line_, R"(,"method":)", take_until(words, ' '), kLongestWord);
  add_text(line_, R"(,"target":)", take_until(words, ' '), max_size);
  add_text(line_, R"(,"protocol":)", words, kLongestWord);
  add_text(line_, R"(,"host":)", logged_host(request), kLongestHost);
  add_count(line_, R"(,"status":)", request.outcome.status);
  add_count(line_, R"(,"bytes_in":)", request.outcome.body_bytes_received);
  add_count(line_, R"(,"bytes_out":)", request.outcome.body_bytes_sent);
  add_text(line_, R"(,"referer":)", redacted.referer, max_size);
  add_text(line_, R"(,"user_agent":)", request.head.fields.value_of(FieldId::user_agent), max_size / 2);
  add_text(line_, R"(,"request_id":)", request.client.request_id, kLongestHost);
  add_text(line_, R"(,"route":)", request.route_name(), kLongestName);
  add_text(line_, R"(,"backend":)", request.backend.backend_name(), kLongestName);
  add_text(line_, R"(,"server":)", request.backend.server_name(), kLongestName);
  add_cache_result(line_, request.cache);
  add_timings(line_, request);
  add_error(line_, request);
  line_ += "}\n";
}

void AccessFormat::append_second(WallTime now, bool is_json) {
  SecondText& cached = is_json ? json_second_ : combined_second_;
  const time_t second = now.time_since_epoch() / 1s;
  if (second != cached.second || cached.text.empty()) {
    std::array<char, 48> text{};
    tm parts{};
    const size_t size =
        is_json
            ? strftime(text.data(), text.size(), R"({"time":"%Y-%m-%dT%H:%M:%S.)", gmtime_r(&second, &parts))
            : strftime(text.data(), text.size(), " [%d/%b/%Y:%H:%M:%S %z] \"", localtime_r(&second, &parts));
    cached.text.assign(text.data(), size);
    cached.second = second;
  }
  line_ += cached.text;
}

}  // namespace proxyd::frontend
