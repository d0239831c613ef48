#include "protocol/http/date.h"

#include <array>
#include <ctime>

namespace proxyd::http {
namespace {

using DateText = std::array<char, 40>;

// The names are English because nothing sets a locale.
constexpr const char* kPreferredForm = "%a, %d %b %Y %H:%M:%S GMT";
constexpr std::array kForms{kPreferredForm, "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"};

size_t write_date(time_t second, DateText& text) {
  tm parts{};
  gmtime_r(&second, &parts);
  return strftime(text.data(), text.size(), kPreferredForm, &parts);
}

}  // namespace

std::string_view format_date(WallTime time) {
  static thread_local time_t cached_second = -1;
  static thread_local DateText text{};
  static thread_local size_t size = 0;
  const time_t second = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
  if (second != cached_second) {
    size = write_date(second, text);
    cached_second = second;
  }
  return {text.data(), size};
}

std::string_view format_date(std::chrono::sys_seconds time, Arena& arena) {
  DateText text{};
  return arena.copy({text.data(), write_date(time.time_since_epoch().count(), text)});
}

std::optional<std::chrono::sys_seconds> parse_date(std::string_view text) {
  DateText terminated{};
  if (text.empty() || text.size() >= terminated.size()) return {};
  text.copy(terminated.data(), text.size());
  for (const char* form : kForms) {
    tm parts{};
    if (strptime(terminated.data(), form, &parts) == terminated.data() + text.size())
      return std::chrono::sys_seconds(std::chrono::seconds(timegm(&parts)));
  }
  return {};
}

}  // namespace proxyd::http
