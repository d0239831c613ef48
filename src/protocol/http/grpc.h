#pragma once

#include <optional>
#include <string_view>

#include "core/base/units.h"
#include "protocol/http/fault.h"
#include "protocol/http/message.h"

// What a proxy needs to know of gRPC, which is a way of using HTTP/2.
namespace proxyd::grpc {

inline constexpr std::string_view kTimeoutField = "grpc-timeout";
inline constexpr Duration kLongestTimeout = std::chrono::hours(24 * 365);
inline constexpr http::Fault kDeadlineExceeded{http::FaultKind::deadline_exceeded,
                                               "the call's grpc-timeout has passed"};

// Whether the Content-Type is gRPC's. That of gRPC-Web is not.
bool has_grpc_type(const http::Fields& fields);
inline bool is_call(const http::RequestHead& head) {
  return head.version == http::Version::http2 && head.method == "POST" && has_grpc_type(head.fields);
}

// Whether the name ends in -bin, and the value is not strict base64.
bool is_bad_binary_field(const http::Field& field);

// Returns nothing for a malformed value, and for one over kLongestTimeout.
std::optional<Duration> parse_timeout(std::string_view text);
// Rounds up. `timeout` must be at most kLongestTimeout.
std::string_view format_timeout(Duration timeout, Arena& arena);

// The grpc-status among trailers, or in the head of a response that has only that.
std::optional<uint8_t> status_in(const http::Fields& fields);
// Adds the grpc-status and grpc-message that stand for a fault.
void add_status(http::Fields& trailers, const http::Fault& fault);
// Turns an answer of proxyd's own into a trailers-only response. `fault` is its cause, or null.
void make_trailers_only(http::ResponseHead& head, const http::Fault* fault);

// The request's body for grpc.health.v1.Health/Check. An empty name stands for the whole server.
std::string health_request(std::string_view service);
// The serving status in the body of that call's response, or nothing if the body is malformed.
std::optional<uint64_t> health_status_in(std::string_view body);

}  // namespace proxyd::grpc
