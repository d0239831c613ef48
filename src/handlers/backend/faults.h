#pragma once

#include <cerrno>
#include <string>

#include "core/base/result.h"
#include "core/base/text.h"
#include "protocol/http/fault.h"

namespace proxyd::backend::faults {

using http::Fault;

inline constexpr std::string_view kCertificateError = "tls_certificate_error";

inline constexpr Fault kConnectTimeout{504, "connection_timeout", "connecting timed out",
                                       "backends.NAME.connect_timeout"};
inline constexpr Fault kResponseTimeout{504, "http_response_timeout", "the backend made no progress",
                                        "backends.NAME.response_timeout"};
inline constexpr Fault kStreamTimeout{504, "connection_read_timeout", "the stream was idle for too long",
                                      "backends.NAME.stream_timeout"};
inline constexpr Fault kClosed{502, "connection_terminated",
                               "the backend closed the connection without an answer"};
inline constexpr Fault kIncomplete{502, "http_response_incomplete",
                                   "the backend closed the connection in mid-response"};
inline constexpr Fault kUploadBrokenOff{
    502, "connection_terminated", "the backend answered early, and closed while it was reading the body"};
inline constexpr Fault kUploadStalled{504, "connection_write_timeout",
                                      "the backend answered early, and stopped reading the body",
                                      "backends.NAME.response_timeout"};
inline constexpr Fault kBodyUnreadable{500, "proxy_internal_error",
                                       "cannot read the body back from the spool", "state_dir"};
inline constexpr Fault kNoCloseNotify{
    502, "http_response_incomplete",
    "the backend closed without a TLS close_notify, so a response of no stated length may be cut short"};
inline constexpr Fault kTlsUnprepared{502, "tls_protocol_error",
                                      "this worker's config is older than the https:// server",
                                      "backends.NAME.servers"};
inline constexpr Fault kBadChunk{502, "http_protocol_error",
                                 "the response's chunks or trailers are malformed"};
inline constexpr Fault kTunnelBroken{502, "connection_terminated", "the backend reset the tunnel"};
inline constexpr Fault kPoolFull{503, "connection_limit_reached", "the backend thread pool's queue is full",
                                 "thread_pools.backend.queue"};
inline constexpr Fault kPoolWait{503, "connection_limit_reached", "no backend thread became free in time",
                                 "backends.NAME.queue.timeout"};
inline constexpr Fault kThreadReclaimed{
    503, "connection_limit_reached", "its address held most of the threads, and another address was waiting",
    "thread_pools.backend.max"};
inline constexpr Fault kQueueFull{503, "connection_limit_reached", "every slot is busy and the queue is full",
                                  "backends.NAME.queue.size"};
inline constexpr Fault kPushedOut{
    503, "connection_limit_reached",
    "the queue is full, and a higher priority or an address that holds less took its place",
    "backends.NAME.queue.size"};
inline constexpr Fault kSlotReclaimed{503, "connection_limit_reached",
                                      "its address held most of the slots, and another address was waiting",
                                      "backends.NAME.slots"};
inline constexpr Fault kQueueTimeout{503, "connection_limit_reached", "no slot became free in time",
                                     "backends.NAME.queue.timeout"};
inline constexpr Fault kNoServer{503, "destination_unavailable", "every server is unhealthy or drained",
                                 "backends.NAME.servers"};
inline constexpr Fault kUnresolved{502, "dns_error", "no server's name resolves", "backends.NAME.servers"};
inline constexpr Fault kResolveTimeout{504, "dns_timeout", "no server's name resolved in time",
                                       "backends.NAME.connect_timeout"};
inline constexpr Fault kOutOfResources{503, "proxy_internal_error",
                                       "proxyd lacks the resources to reach the backend"};

constexpr Fault connect_failure(int error) {
  switch (error) {
    case ETIMEDOUT: return kConnectTimeout;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS: return kOutOfResources.with_errno(error);
    case EAFNOSUPPORT:
    case ENETDOWN:
    case EHOSTDOWN:
    case ENETUNREACH:
    case EHOSTUNREACH: return {502, "destination_ip_unroutable", "cannot connect", {}, error};
    default: return {502, "connection_refused", "cannot connect", {}, error};
  }
}

inline std::string describe(const Fault& fault) {
  if (fault.system_code == 0) return std::string(fault.cause);
  return concat(fault.cause, ": ", describe_errno(fault.system_code));
}

}  // namespace proxyd::backend::faults
