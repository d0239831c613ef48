#pragma once

#include <string_view>

// The header fields that proxyd adds when it delivers a job.
namespace proxyd::jobs {

inline constexpr std::string_view kKeyField = "Idempotency-Key";
inline constexpr std::string_view kIdField = "X-Job-Id";
inline constexpr std::string_view kAttemptField = "X-Job-Attempt";
inline constexpr std::string_view kReceivedField = "X-Job-Received";

}  // namespace proxyd::jobs
