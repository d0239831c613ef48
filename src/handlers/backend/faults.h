#pragma once

#include <cerrno>
#include <string>

#include "core/base/result.h"
#include "core/base/text.h"
#include "protocol/http/fault.h"

namespace proxyd::backend::faults {

using http::Fault;
using http::FaultKind;

inline constexpr Fault kConnectTimeout{FaultKind::connect_timeout, "connecting timed out",
                                       "backends.NAME.connect_timeout"};
inline constexpr Fault kResponseTimeout{FaultKind::response_timeout, "the backend made no progress",
                                        "backends.NAME.response_timeout"};
inline constexpr Fault kStreamTimeout{FaultKind::stream_timeout, "the stream was idle for too long",
                                      "backends.NAME.stream_timeout"};
inline constexpr Fault kClosed{FaultKind::backend_closed,
                               "the backend closed the connection without an answer"};
inline constexpr Fault kIncomplete{FaultKind::response_incomplete,
                                   "the backend closed the connection in mid-response"};
inline constexpr Fault kUploadInterrupted{
    FaultKind::backend_closed, "the backend answered early, and closed while it was reading the body"};
inline constexpr Fault kUploadStalled{FaultKind::backend_stopped_reading,
                                      "the backend answered early, and stopped reading the body",
                                      "backends.NAME.response_timeout"};
inline constexpr Fault kBodyUnreadable{FaultKind::spool_unreadable,
                                       "cannot read the body back from the spool", "state_dir"};
inline constexpr Fault kNoCloseNotify{
    FaultKind::response_incomplete,
    "the backend closed without a TLS close_notify, so a response of no stated length may be cut short"};
inline constexpr Fault kTlsNotConfigured{FaultKind::backend_tls,
                                         "this worker's config is older than the https:// server",
                                         "backends.NAME.servers"};
inline constexpr Fault kBadChunk{FaultKind::bad_response, "the response's chunks or trailers are malformed"};
inline constexpr Fault kTunnelBroken{FaultKind::backend_closed, "the backend reset the tunnel"};
inline constexpr Fault kThreadQueueFull{
    FaultKind::thread_pool_full, "the backend thread pool's queue is full", "thread_pools.backend.queue"};
inline constexpr Fault kThreadTimeout{FaultKind::queue_timeout, "no backend thread became free in time",
                                      "backends.NAME.queue.timeout"};
inline constexpr Fault kThreadReclaimed{
    FaultKind::thread_pool_full, "its address held most of the threads, and another address was waiting",
    "thread_pools.backend.max"};
inline constexpr Fault kQueueFull{FaultKind::queue_full, "every slot is busy and the queue is full",
                                  "backends.NAME.queue.size"};
inline constexpr Fault kEvicted{
    FaultKind::queue_full,
    "the queue is full, and a higher priority or an address that holds less took its place",
    "backends.NAME.queue.size"};
inline constexpr Fault kSlotReclaimed{FaultKind::slot_reclaimed,
                                      "its address held most of the slots, and another address was waiting",
                                      "backends.NAME.slots"};
inline constexpr Fault kQueueTimeout{FaultKind::queue_timeout, "no slot became free in time",
                                     "backends.NAME.queue.timeout"};
inline constexpr Fault kNoServer{FaultKind::no_server, "every server is unhealthy or drained",
                                 "backends.NAME.servers"};
inline constexpr Fault kAnswerNotKept{
    FaultKind::no_server, "a server answered with a status in `retry_on`, and no server was left to try",
    "backends.NAME.retry_on"};
inline constexpr Fault kUnresolved{FaultKind::dns_error, "no server's name resolves",
                                   "backends.NAME.servers"};
inline constexpr Fault kResolveTimeout{FaultKind::dns_timeout, "no server's name resolved in time",
                                       "backends.NAME.connect_timeout"};
inline constexpr Fault kOutOfResources{FaultKind::out_of_resources,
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
    case EHOSTUNREACH: return {FaultKind::unroutable, "cannot connect", {}, error};
    default: return {FaultKind::connect_failed, "cannot connect", {}, error};
  }
}

inline std::string describe(const Fault& fault) {
  if (fault.system_code == 0) return std::string(fault.cause);
  return concat(fault.cause, ": ", describe_errno(fault.system_code));
}

}  // namespace proxyd::backend::faults
