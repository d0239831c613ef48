#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace proxyd::telemetry {

// The name under which a kind of fault is counted, and how to know one. What is left empty matches anything.
struct Reason {
  std::string_view name;
  std::string_view error;
  std::string_view setting;
  uint16_t status = 0;
};

// The first match wins. Counters in shared memory go by position, so a change here is a change of layout.
inline constexpr auto kReasons = std::to_array<Reason>({
    {"max_connections", {}, "max_connections"},
    {"per_ip_connections", {}, "clients.per_ip.connections"},
    {"per_ip_requests", {}, "clients.per_ip.requests"},
    {"per_ip_spool", {}, "clients.per_ip.spool"},
    {"per_ip_rate", {}, "clients.per_ip.rate"},
    {"route_rate", {}, "routes[].rate"},
    {"denied", "http_request_denied"},
    {"tls_handshake", {}, "listeners[].tls"},
    {"http2_abuse", {}, "listeners[].http2"},
    {"method_not_allowed", {}, {}, 405},
    {"header_timeout", {}, "clients.header_timeout"},
    {"client_stalled", {}, "clients.io_timeout"},
    {"client_too_slow", {}, "clients.min_rate"},
    {"target_too_long", {}, {}, 414},
    {"header_too_large", {}, {}, 431},
    {"body_too_large", {}, {}, 413},
    {"untrusted_proxy", {}, "clients.trusted_proxies"},
    {"bad_proxy_header", {}, "listeners[].proxy_protocol"},
    {"not_found", {}, {}, 404},
    {"job_conflict", {}, "jobs.NAME.status_path"},
    {"job_key_reused", {}, "jobs.NAME.idempotency_header"},
    {"bad_request", "http_request_error"},
    {"queue_full", {}, "backends.NAME.queue.size"},
    {"queue_timeout", {}, "backends.NAME.queue.timeout"},
    {"slot_reclaimed", {}, "backends.NAME.slots"},
    {"thread_pool_full", "connection_limit_reached"},
    {"memory_full", {}, "buffers.memory"},
    {"spool_full", {}, "buffers.disk"},
    {"spool_failed", {}, "state_dir"},
    {"job_queue_full", {}, "jobs.NAME.size"},
    {"job_store_full", {}, "jobs.NAME.max_store"},
    {"job_store_failed", {}, "jobs.NAME.store"},
    {"no_server", "destination_unavailable"},
    {"dns_error", "dns_error"},
    {"dns_timeout", "dns_timeout"},
    {"connect_failed", "connection_refused"},
    {"connect_timeout", "connection_timeout"},
    {"unroutable", "destination_ip_unroutable"},
    {"response_timeout", "http_response_timeout"},
    {"stream_timeout", "connection_read_timeout"},
    {"backend_closed", "connection_terminated"},
    {"response_incomplete", "http_response_incomplete"},
    {"backend_certificate", "tls_certificate_error"},
    {"backend_tls", "tls_protocol_error"},
    {"proxy_loop", "proxy_loop_detected"},
    {"bad_response", {}, {}, 502},
    {"internal"},
});

// An index into kReasons.
constexpr size_t reason_for(uint16_t status, std::string_view error, std::string_view setting) {
  for (size_t index = 0;; ++index) {
    const Reason& reason = kReasons[index];
    if ((reason.status == 0 || reason.status == status) && (reason.error.empty() || reason.error == error) &&
        (reason.setting.empty() || reason.setting == setting)) {
      return index;
    }
  }
}

}  // namespace proxyd::telemetry
