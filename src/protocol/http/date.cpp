#include "protocol/http/date.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

namespace proxyd::http {
namespace {

using DateText = std::array<char, 40>;

// The names are English because nothing sets a locale.
constexpr const char* kPreferredForm = "%a, %d %b %Y %H:%M:%S GMT";
constexpr std::array kForms{kPreferredForm, "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"};

// strptime() takes any number of digits and spaces, so the text must also have one of these shapes. They
// start after the day's name. `0` is a digit, `_` is a digit or a space, and `x` is anything.
constexpr std::array<std::string_view, 3> kShapes{", 00 xxx 0000 00:00:00 xxx", ", 00-xxx-00 00:00:00 xxx",
                                                  " xxx _0 00:00:00 0000"};

bool has_shape(std::string_view text, std::string_view shape) {
  text.remove_prefix(std::min(text.find_first_of(", "), text.size()));
  return std::ranges::equal(text, shape, [](char c, char wanted) {
    if (wanted == '0' || wanted == '_') return is_digit(c) || (wanted == '_' && c == ' ');
    return wanted == 'x' || c == wanted;
  });
}

// Formats dates, and remembers the last, since one date is usually wanted many times in a row.
class DateFormatter {
 public:
  std::string_view format(time_t second) {
    if (std::exchange(second_, second) != second || size_ == 0) {
      tm parts{};
      gmtime_r(&second, &parts);
      size_ = strftime(text_.data(), text_.size(), kPreferredForm, &parts);
    }
    return {text_.data(), size_};
  }

 private:
  time_t second_ = 0;
  DateText text_{};
  size_t size_ = 0;
};

}  // namespace

std::string_view format_date(WallTime time) {
  static thread_local DateFormatter formatter;
  return formatter.format(std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count());
}

std::string_view format_date(std::chrono::sys_seconds time, Arena& arena) {
  static thread_local DateFormatter formatter;
  return arena.copy(formatter.format(time.time_since_epoch().count()));
}

std::optional<std::chrono::sys_seconds> parse_date(std::string_view text) {
  DateText terminated{};
  if (text.empty() || text.size() >= terminated.size()) return {};
  // strptime() ignores the case of names, but not that of "GMT".
  uppercase(text).copy(terminated.data(), text.size());
  for (size_t form = 0; form < kForms.size(); ++form) {
    tm parts{};
    if (has_shape(text, kShapes[form]) &&
        strptime(terminated.data(), kForms[form], &parts) == terminated.data() + text.size())
      return std::chrono::sys_seconds(std::chrono::seconds(timegm(&parts)));
  }
  return {};
}

}  // namespace proxyd::http
