#pragma once

#include <cstdint>
#include <string_view>

namespace proxyd::http {

// Why proxyd itself ends a request. All the text is static, so a fault may be kept, and may cross threads.
struct Fault {
  uint16_t status = 0;
  std::string_view error;  // its RFC 9209 type
  std::string_view cause;
  std::string_view setting;  // the one that governs it, if any
  int system_code = 0;       // errno

  constexpr Fault with_errno(int code) const { return {status, error, cause, setting, code}; }
};

constexpr Fault client_fault(uint16_t status, std::string_view cause, std::string_view setting = {}) {
  return {status, "http_request_error", cause, setting};
}

}  // namespace proxyd::http
