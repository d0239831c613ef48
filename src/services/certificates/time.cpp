#include "services/certificates/time.h"

#include <array>
#include <ctime>

#include "core/base/text.h"

namespace proxyd::certificates {

std::string format_time(Time time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::optional<Time> parse_time(std::string_view text) {
  std::string whole = uppercase(text);
  // strptime() knows no fraction of a second.
  Period fraction{};
  if (const size_t dot = whole.find('.'); dot != kNowhere) {
    const size_t end = std::min(whole.find_first_not_of("0123456789", dot + 1), whole.size());
    fraction = Period(parse_decimal((whole.substr(dot + 1, end - dot - 1) + "000").substr(0, 3)).value_or(0));
    whole.erase(dot, end - dot);
  }
  std::tm parts{};
  if (::strptime(whole.c_str(), "%FT%T%z", &parts) != whole.c_str() + whole.size()) return std::nullopt;
  const std::chrono::seconds offset(parts.tm_gmtoff);  // timegm() clears it
  return Time(std::chrono::seconds(::timegm(&parts))) - offset + fraction;
}

}  // namespace proxyd::certificates
