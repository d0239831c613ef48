#pragma once

#include <chrono>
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

  std::chrono::seconds retry_after{1};  // for 429 and 503
  const char* allow = "";               // for 405

  constexpr bool is_clients() const {
    return error == "http_request_error" || error == "http_request_denied";
  }
  constexpr Fault with_errno(int code) const {
    return {status, error, cause, setting, code, retry_after, allow};
  }
  constexpr Fault with_retry_after(std::chrono::nanoseconds wait) const {
    return {status, error, cause, setting, system_code, std::chrono::ceil<std::chrono::seconds>(wait), allow};
  }
};

constexpr Fault client_fault(uint16_t status, std::string_view cause, std::string_view setting = {}) {
  return {status, "http_request_error", cause, setting};
}

inline constexpr Fault kClientLeft = client_fault(499, "the client closed the connection");

constexpr Fault wrong_method(std::string_view cause, const char* allow) {
  Fault fault = client_fault(405, cause);
  fault.allow = allow;
  return fault;
}

}  // namespace proxyd::http
