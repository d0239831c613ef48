#include "http/date.h"

#include <array>
#include <ctime>

namespace proxyd::http {

std::string_view format_date(WallTime time) {
  static thread_local time_t cached_second = -1;
  static thread_local std::array<char, 40> text{};
  static thread_local size_t size = 0;
  const time_t second = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
  if (second != cached_second) {
    tm parts{};
    // The names are English because nothing sets a locale.
    size = strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&second, &parts));
    cached_second = second;
  }
  return {text.data(), size};
}

}  // namespace proxyd::http
