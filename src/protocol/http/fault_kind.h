#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace proxyd::http {

// To add a kind, add its row to kFaultKinds at the same position.
enum class FaultKind : uint8_t {
  // The request is malformed or cannot be served.
  bad_request,
  bad_proxy_header,
  tls_handshake,
  unauthorized,
  denied,
  closed_by_route,
  untrusted_proxy,
  not_found,
  method_not_allowed,
  job_conflict,
  job_result_gone,
  precondition_failed,
  expectation_failed,
  misdirected,
  job_key_reused,
  not_implemented,
  bad_version,

  // The client is over a limit, or has gone.
  header_timeout,
  client_stalled,
  client_too_slow,
  body_too_large,
  body_over_spool_share,
  target_too_long,
  per_ip_connections,
  per_ip_requests,
  per_ip_spool,
  per_ip_rate,
  per_ip_jobs,
  per_ip_logins,
  route_rate,
  http2_abuse,
  header_too_large,
  client_left,

  // proxyd is at a limit on concurrent work.
  max_connections,
  queue_full,
  queue_timeout,
  slot_reclaimed,
  thread_pool_full,
  job_queue_full,
  job_store_full,

  // proxyd has failed, lacks something, or is misconfigured.
  internal,
  out_of_resources,
  memory_full,
  spool_full,
  spool_unwritable,
  spool_unreadable,
  job_store_failed,
  job_result_damaged,
  shutting_down,
  root_forbidden,
  no_certificate,
  accel_redirect,
  proxy_loop,

  // No one server is at fault.
  no_server,
  auth_unavailable,
  dns_error,
  dns_timeout,
  stream_timeout,
  deadline_exceeded,
  stream_cancelled,
  stream_reset,
  request_dropped,
  page_cut_short,

  // A backend's server has failed.
  connect_failed,
  connect_timeout,
  unroutable,
  backend_certificate,
  backend_tls,
  backend_closed,
  backend_stopped_reading,
  response_timeout,
  response_incomplete,
  bad_response,
  response_head_too_large,
  bad_response_coding,
  upgrade_failed,
};

// Whose fault it is. This decides the log level, and how a backend call treats a failed attempt.
enum class Blame : uint8_t {
  client,    // logged at info, and the response's body gives the cause
  server,    // counts towards the server's ejection
  overload,  // proxyd shed the request, so it is not counted as having reached a server
  proxy,
  nobody,
};

// The values of the `reason` label, in the order of /metrics. Counters in shared memory are indexed by
// position, so a change here is a change of layout.
inline constexpr auto kFaultReasons = std::to_array<std::string_view>({
    "max_connections",  "per_ip_connections", "per_ip_requests",     "per_ip_spool",
    "per_ip_rate",      "per_ip_jobs",        "route_rate",          "denied",
    "tls_handshake",    "http2_abuse",        "method_not_allowed",  "header_timeout",
    "client_stalled",   "client_too_slow",    "target_too_long",     "header_too_large",
    "body_too_large",   "untrusted_proxy",    "bad_proxy_header",    "not_found",
    "job_conflict",     "job_key_reused",     "bad_request",         "queue_full",
    "queue_timeout",    "slot_reclaimed",     "thread_pool_full",    "memory_full",
    "spool_full",       "spool_failed",       "job_queue_full",      "job_store_full",
    "job_store_failed", "no_server",          "dns_error",           "dns_timeout",
    "connect_failed",   "connect_timeout",    "unroutable",          "response_timeout",
    "stream_timeout",   "backend_closed",     "response_incomplete", "backend_certificate",
    "backend_tls",      "proxy_loop",         "bad_response",        "internal",
    "unauthorized",     "per_ip_logins",      "auth_unavailable",    "grpc_timeout",
    "stream_reset",
});

// Everything that follows from a fault's kind.
struct FaultKindInfo {
  // A reason that is not in kFaultReasons fails to compile.
  consteval FaultKindInfo(FaultKind of, uint16_t code, std::string_view type, std::string_view reason,
                          Blame blamed)
      : proxy_status(type), status(code), kind(of), blame(blamed) {
    while (kFaultReasons.at(reason_index) != reason) ++reason_index;
  }

  std::string_view proxy_status;  // the RFC 9209 error type
  uint16_t status;
  FaultKind kind;
  Blame blame;
  uint8_t reason_index = 0;  // into kFaultReasons
};

// Indexed by FaultKind.
// clang-format off
inline constexpr auto kFaultKinds = std::to_array<FaultKindInfo>({
    {FaultKind::bad_request, 400, "http_request_error", "bad_request", Blame::client},
    {FaultKind::bad_proxy_header, 400, "http_request_error", "bad_proxy_header", Blame::client},
    {FaultKind::tls_handshake, 400, "http_request_error", "tls_handshake", Blame::client},
    {FaultKind::unauthorized, 401, "http_request_denied", "unauthorized", Blame::client},
    {FaultKind::denied, 403, "http_request_denied", "denied", Blame::client},
    {FaultKind::closed_by_route, 444, "http_request_denied", "denied", Blame::client},
    {FaultKind::untrusted_proxy, 403, "http_request_error", "untrusted_proxy", Blame::client},
    {FaultKind::not_found, 404, "http_request_error", "not_found", Blame::client},
    {FaultKind::method_not_allowed, 405, "http_request_error", "method_not_allowed", Blame::client},
    {FaultKind::job_conflict, 409, "http_request_error", "job_conflict", Blame::client},
    {FaultKind::job_result_gone, 410, "http_request_error", "job_conflict", Blame::client},
    {FaultKind::precondition_failed, 412, "http_request_error", "bad_request", Blame::client},
    {FaultKind::expectation_failed, 417, "http_request_error", "bad_request", Blame::client},
    {FaultKind::misdirected, 421, "http_request_error", "tls_handshake", Blame::client},
    {FaultKind::job_key_reused, 422, "http_request_error", "job_key_reused", Blame::client},
    {FaultKind::not_implemented, 501, "http_request_error", "bad_request", Blame::client},
    {FaultKind::bad_version, 505, "http_request_error", "bad_request", Blame::client},
    {FaultKind::header_timeout, 408, "http_request_error", "header_timeout", Blame::client},
    {FaultKind::client_stalled, 408, "http_request_error", "client_stalled", Blame::client},
    {FaultKind::client_too_slow, 408, "http_request_error", "client_too_slow", Blame::client},
    {FaultKind::body_too_large, 413, "http_request_error", "body_too_large", Blame::client},
    {FaultKind::body_over_spool_share, 413, "http_request_error", "per_ip_spool", Blame::client},
    {FaultKind::target_too_long, 414, "http_request_error", "target_too_long", Blame::client},
    {FaultKind::per_ip_connections, 429, "http_request_error", "per_ip_connections", Blame::client},
    {FaultKind::per_ip_requests, 429, "http_request_error", "per_ip_requests", Blame::client},
    {FaultKind::per_ip_spool, 429, "http_request_error", "per_ip_spool", Blame::client},
    {FaultKind::per_ip_rate, 429, "http_request_error", "per_ip_rate", Blame::client},
    {FaultKind::per_ip_jobs, 429, "http_request_error", "per_ip_jobs", Blame::client},
    {FaultKind::per_ip_logins, 429, "http_request_error", "per_ip_logins", Blame::client},
    {FaultKind::route_rate, 429, "http_request_error", "route_rate", Blame::client},
    {FaultKind::http2_abuse, 429, "http_request_error", "http2_abuse", Blame::client},
    {FaultKind::header_too_large, 431, "http_request_error", "header_too_large", Blame::client},
    {FaultKind::client_left, 499, "http_request_error", "bad_request", Blame::client},
    {FaultKind::max_connections, 503, "connection_limit_reached", "max_connections", Blame::overload},
    {FaultKind::queue_full, 503, "connection_limit_reached", "queue_full", Blame::overload},
    {FaultKind::queue_timeout, 503, "connection_limit_reached", "queue_timeout", Blame::overload},
    {FaultKind::slot_reclaimed, 503, "connection_limit_reached", "slot_reclaimed", Blame::overload},
    {FaultKind::thread_pool_full, 503, "connection_limit_reached", "thread_pool_full", Blame::overload},
    {FaultKind::job_queue_full, 503, "connection_limit_reached", "job_queue_full", Blame::overload},
    {FaultKind::job_store_full, 503, "connection_limit_reached", "job_store_full", Blame::overload},
    {FaultKind::internal, 500, "proxy_internal_error", "internal", Blame::proxy},
    {FaultKind::out_of_resources, 503, "proxy_internal_error", "internal", Blame::proxy},
    {FaultKind::memory_full, 503, "proxy_internal_error", "memory_full", Blame::proxy},
    {FaultKind::spool_full, 503, "proxy_internal_error", "spool_full", Blame::proxy},
    {FaultKind::spool_unwritable, 503, "proxy_internal_error", "spool_failed", Blame::proxy},
    {FaultKind::spool_unreadable, 500, "proxy_internal_error", "spool_failed", Blame::proxy},
    {FaultKind::job_store_failed, 503, "proxy_internal_error", "job_store_failed", Blame::proxy},
    {FaultKind::job_result_damaged, 500, "proxy_internal_error", "job_store_failed", Blame::proxy},
    {FaultKind::shutting_down, 503, "proxy_internal_response", "internal", Blame::proxy},
    {FaultKind::root_forbidden, 403, "proxy_configuration_error", "internal", Blame::proxy},
    {FaultKind::no_certificate, 500, "proxy_configuration_error", "tls_handshake", Blame::proxy},
    {FaultKind::accel_redirect, 502, "proxy_configuration_error", "bad_response", Blame::proxy},
    {FaultKind::proxy_loop, 502, "proxy_loop_detected", "proxy_loop", Blame::proxy},
    {FaultKind::no_server, 503, "destination_unavailable", "no_server", Blame::nobody},
    {FaultKind::auth_unavailable, 502, "destination_unavailable", "auth_unavailable", Blame::nobody},
    {FaultKind::dns_error, 502, "dns_error", "dns_error", Blame::nobody},
    {FaultKind::dns_timeout, 504, "dns_timeout", "dns_timeout", Blame::nobody},
    {FaultKind::stream_timeout, 504, "connection_read_timeout", "stream_timeout", Blame::nobody},
    {FaultKind::deadline_exceeded, 504, "http_response_timeout", "grpc_timeout", Blame::nobody},
    {FaultKind::stream_cancelled, 502, "connection_terminated", "stream_reset", Blame::nobody},
    {FaultKind::stream_reset, 502, "connection_terminated", "stream_reset", Blame::nobody},
    {FaultKind::request_dropped, 502, "connection_terminated", "backend_closed", Blame::nobody},
    {FaultKind::page_cut_short, 502, "http_response_incomplete", "response_incomplete", Blame::nobody},
    {FaultKind::connect_failed, 502, "connection_refused", "connect_failed", Blame::server},
    {FaultKind::connect_timeout, 504, "connection_timeout", "connect_timeout", Blame::server},
    {FaultKind::unroutable, 502, "destination_ip_unroutable", "unroutable", Blame::server},
    {FaultKind::backend_certificate, 502, "tls_certificate_error", "backend_certificate", Blame::server},
    {FaultKind::backend_tls, 502, "tls_protocol_error", "backend_tls", Blame::server},
    {FaultKind::backend_closed, 502, "connection_terminated", "backend_closed", Blame::server},
    {FaultKind::backend_stopped_reading, 504, "connection_write_timeout", "response_timeout", Blame::server},
    {FaultKind::response_timeout, 504, "http_response_timeout", "response_timeout", Blame::server},
    {FaultKind::response_incomplete, 502, "http_response_incomplete", "response_incomplete", Blame::server},
    {FaultKind::bad_response, 502, "http_protocol_error", "bad_response", Blame::server},
    {FaultKind::response_head_too_large, 502, "http_response_header_section_size", "bad_response",
     Blame::server},
    {FaultKind::bad_response_coding, 502, "http_response_transfer_coding", "bad_response", Blame::server},
    {FaultKind::upgrade_failed, 502, "http_upgrade_failed", "bad_response", Blame::server},
});
// clang-format on

static_assert([] {
  size_t index = 0;
  for (const FaultKindInfo& info : kFaultKinds) {
    if (static_cast<size_t>(info.kind) != index++) return false;
  }
  return kFaultKinds.back().kind == FaultKind::upgrade_failed;
}());

}  // namespace proxyd::http
