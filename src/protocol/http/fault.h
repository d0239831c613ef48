#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "protocol/http/fault_kind.h"

namespace proxyd::http {

// Why proxyd itself ends a request. Code tells faults apart by `kind`; the text is only for people. All the
// text is static, so a fault may be kept, and may cross threads.
struct Fault {
  FaultKind kind = FaultKind::internal;
  std::string_view cause;
  std::string_view setting;  // the config key that governs the fault, if any
  int system_code = 0;       // errno

  std::chrono::seconds retry_after{1};  // for 429 and 503
  const char* allow = "";               // for 405

  constexpr const FaultKindInfo& info() const { return kFaultKinds[static_cast<size_t>(kind)]; }
  constexpr uint16_t status() const { return info().status; }
  constexpr std::string_view proxy_status() const { return info().proxy_status; }
  constexpr size_t reason_index() const { return info().reason_index; }
  constexpr std::string_view reason() const { return kFaultReasons[reason_index()]; }
  constexpr Blame blame() const { return info().blame; }
  constexpr bool is_clients() const { return blame() == Blame::client; }

  constexpr Fault with_errno(int code) const { return {kind, cause, setting, code, retry_after, allow}; }
  constexpr Fault with_retry_after(std::chrono::nanoseconds wait) const {
    return {kind, cause, setting, system_code, std::chrono::ceil<std::chrono::seconds>(wait), allow};
  }
};

inline constexpr Fault kClientLeft{FaultKind::client_left, "the client closed the connection"};

constexpr Fault wrong_method(std::string_view cause, const char* allow) {
  return {.kind = FaultKind::method_not_allowed, .cause = cause, .allow = allow};
}

}  // namespace proxyd::http
