#include "telemetry/access_log.h"

#include <sys/stat.h>

#include <array>

#include "base/text.h"
#include "telemetry/escape.h"

namespace proxyd::telemetry {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBatchTime = 20ms;
constexpr size_t kLongestUser = 128;
constexpr size_t kLongestFieldInFile = 16 * kKiB;
// Three of these, the user and the fixed text make a line that a pipe keeps whole.
constexpr size_t kLongestFieldInPipe = 1250;

// The name in Basic credentials, decoded into `room`; empty if there is none. The password is never decoded.
std::string_view basic_user(std::string_view authorization, std::array<char, kLongestUser>& room) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (!equals_ignoring_case(take_until(authorization, ' '), "basic")) return {};
  size_t size = 0;
  size_t bits = 0;
  unsigned bit_count = 0;
  for (const char c : trim(authorization)) {
    const size_t value = kAlphabet.find(c);
    if (value == std::string_view::npos || size == room.size()) break;
    bits = bits << 6 | value;
    if ((bit_count += 6) < 8) continue;
    room[size] = static_cast<char>(bits >> (bit_count -= 8));
    if (room[size] == ':') return {room.data(), size};
    ++size;
  }
  return {};
}

void append_field(std::string& line, std::string_view text, size_t most) {
  append_escaped(line, text.empty() ? "-" : text, Escape::quoted, most);
}

}  // namespace

AccessLog::AccessLog(io::Loop& loop) : loop_(loop) {}
AccessLog::~AccessLog() = default;

void AccessLog::set_output(os::Fd output) {
  enabled_ = static_cast<bool>(output);
  struct stat status {};
  const bool is_file = enabled_ && fstat(output.get(), &status) == 0 && S_ISREG(status.st_mode);
  longest_field_ = is_file ? kLongestFieldInFile : kLongestFieldInPipe;
  if (enabled_ && !writer_) writer_ = make_background_writer(kBatchTime);
  if (writer_) writer_->set_output(std::move(output));
}

void AccessLog::write(const AccessRecord& record) {
  if (!enabled_) return;
  os::IpAddress::Text address;
  std::array<char, kLongestUser> user;
  line_.assign(record.client.format(address)).append(" - ");
  append_field(line_, basic_user(record.authorization, user), kLongestUser);
  append_time();
  append_field(line_, record.request_line, longest_field_);
  line_.append("\" ").append(Digits(record.status).view()).append(" ");
  line_.append(Digits(record.body_bytes_sent).view()).append(" \"");
  append_field(line_, record.referer, longest_field_);
  line_.append("\" \"");
  append_field(line_, record.user_agent, longest_field_);
  line_.append("\"\n");
  writer_->write(line_);
}

void AccessLog::append_time() {
  const time_t second =
      std::chrono::floor<std::chrono::seconds>(loop_.wall_time().time_since_epoch()).count();
  if (second != time_text_second_) {
    std::array<char, 48> text{};
    tm parts{};
    time_text_.assign(text.data(), strftime(text.data(), text.size(), " [%d/%b/%Y:%H:%M:%S %z] \"",
                                            localtime_r(&second, &parts)));
    time_text_second_ = second;
  }
  line_ += time_text_;
}

}  // namespace proxyd::telemetry
