#include "services/telemetry/access_format.h"

#include <array>

#include "core/base/text.h"
#include "services/telemetry/escape.h"
#include "services/telemetry/output.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

// The limits apply to the escaped text. The short limits are chosen so that a whole line fits in one atomic
// pipe write.
constexpr size_t kLongestUser = 128;
constexpr size_t kLongestWord = 64;
constexpr size_t kLongestName = 160;
constexpr size_t kLongestHost = 264;
constexpr size_t kLongestField = 16 * kKiB;
constexpr size_t kShortCombinedField = 1250;
constexpr size_t kShortJsonField = 720;

// Decodes the user name of Basic credentials into `room`, or returns an empty string. The password is never
// decoded. A name with no password is an API key, so it is not returned.
std::string_view basic_user(std::string_view authorization, std::array<char, kLongestUser>& room) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (!equals_ignoring_case(take_until(authorization, ' '), "basic")) return {};
  size_t size = 0;
  size_t bits = 0;
  unsigned bit_count = 0;
  for (std::string_view rest = trim(authorization); !rest.empty();) {
    const size_t value = kAlphabet.find(rest.front());
    rest.remove_prefix(1);
    if (value == std::string_view::npos || size == room.size()) break;
    bits = bits << 6 | value;
    if ((bit_count += 6) < 8) continue;
    room[size] = static_cast<char>(bits >> (bit_count -= 8));
    if (room[size] == ':') return {room.data(), rest.empty() || rest.front() == '=' ? 0 : size};
    ++size;
  }
  return {};
}

void append_field(std::string& line, std::string_view text, size_t most) {
  append_escaped(line, text.empty() ? "-" : text, Escape::quoted, most);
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
void add_text(std::string& line, std::string_view key, std::string_view text, size_t most) {
  line += key;
  if (text.empty()) {
    line += "null";
    return;
  }
  line += '"';
  append_json_text(line, text, most);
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

void add_timings(std::string& line, const Timings& timings) {
  add_seconds(line, R"(,"timings":{"total":)", timings.total);
  add_seconds(line, R"(,"client":)", timings.client());
  add_seconds(line, R"(,"queue":)", timings.queue);
  add_seconds(line, R"(,"backend":)", timings.backend);
  line += '}';
}

void add_error(std::string& line, const AccessRecord::Error& error) {
  if (error.type.empty()) return add_text(line, R"(,"error":)", {}, 0);
  add_text(line, R"(,"error":{"type":)", error.type, kLongestWord);
  add_text(line, R"(,"reason":)", error.reason, kLongestWord);
  add_text(line, R"(,"cause":)", error.cause, kLongestName);
  add_text(line, R"(,"setting":)", error.setting, kLongestName);
  line += '}';
}

}  // namespace

std::string_view AccessFormat::render(const AccessRecord& record, WallTime now) {
  if (format_ == config::LogFormat::json) {
    render_json(record, now, kLongestField);
    if (!for_file_ && line_.size() > kLongestAtomicLine) render_json(record, now, kShortJsonField);
  } else {
    render_combined(record, now, kLongestField);
    // Lines are shortened even in a file, since GoAccess reads a longer line as several.
    if (line_.size() >= kLongestAtomicLine) render_combined(record, now, kShortCombinedField);
  }
  return line_;
}

void AccessFormat::set_format(config::LogFormat format) {
  format_ = format;
  second_text_.clear();
}

void AccessFormat::render_combined(const AccessRecord& record, WallTime now, size_t most) {
  line_.clear();
  os::IpAddress::Text address;
  std::array<char, kLongestUser> user;
  // Log analysers reject a line that does not start with an IP address.
  line_.append(record.client.is_unix() ? "127.0.0.1" : record.client.format(address)).append(" - ");
  append_user(line_, basic_user(record.authorization, user));
  append_second(now);
  append_field(line_, record.request_line, most);
  line_.append("\" ").append(Digits(record.status).view()).append(" ");
  line_.append(Digits(record.body_bytes_sent).view()).append(" \"");
  append_field(line_, record.referer, most);
  line_.append("\" \"");
  append_field(line_, record.user_agent, most);
  line_.append("\"\n");
}

void AccessFormat::render_json(const AccessRecord& record, WallTime now, size_t most) {
  line_.clear();
  os::IpAddress::Text address;
  std::array<char, kLongestUser> user;
  std::string_view request = record.request_line;
  append_second(now);
  append_padded(line_, now.time_since_epoch() % 1s / 1ms, 3);
  add_text(line_, R"(Z","client":)", record.client.format(address), kLongestWord);
  add_text(line_, R"(,"user":)", basic_user(record.authorization, user), kLongestWord);
  add_text(line_, R"(,"method":)", take_until(request, ' '), kLongestWord);
  add_text(line_, R"(,"target":)", take_until(request, ' '), most);
  add_text(line_, R"(,"protocol":)", request, kLongestWord);
  add_text(line_, R"(,"host":)", record.host, kLongestHost);
  add_count(line_, R"(,"status":)", record.status);
  add_count(line_, R"(,"bytes_in":)", record.body_bytes_received);
  add_count(line_, R"(,"bytes_out":)", record.body_bytes_sent);
  add_text(line_, R"(,"referer":)", record.referer, most);
  add_text(line_, R"(,"user_agent":)", record.user_agent, most / 2);
  add_text(line_, R"(,"request_id":)", record.request_id, kLongestHost);
  add_text(line_, R"(,"backend":)", record.backend, kLongestName);
  add_text(line_, R"(,"server":)", record.server, kLongestName);
  add_timings(line_, record.timings);
  add_error(line_, record.error);
  line_ += "}\n";
}

void AccessFormat::append_second(WallTime now) {
  const time_t second = now.time_since_epoch() / 1s;
  if (second != second_ || second_text_.empty()) {
    std::array<char, 48> text{};
    tm parts{};
    const size_t size =
        format_ == config::LogFormat::json
            ? strftime(text.data(), text.size(), R"({"time":"%Y-%m-%dT%H:%M:%S.)", gmtime_r(&second, &parts))
            : strftime(text.data(), text.size(), " [%d/%b/%Y:%H:%M:%S %z] \"", localtime_r(&second, &parts));
    second_text_.assign(text.data(), size);
    second_ = second;
  }
  line_ += second_text_;
}

}  // namespace proxyd::telemetry
