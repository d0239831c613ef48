#pragma once

#include <cerrno>
#include <chrono>
#include <cstdint>

#include "core/base/units.h"
#include "core/os/socket_address.h"
#include "protocol/http/fault.h"
#include "services/dns/reachability.h"

namespace proxyd::backend {

// How far a failed attempt got, which decides whether another is safe.
enum class Reached : uint8_t {
  no_connection,
  nothing_sent,
  no_answer,  // the server closed without answering, and may have acted on the request
  too_far,    // a response began, or the server is still working on the request
};

// How an attempt failed, in terms that every protocol shares.
struct Failure {
  http::Fault fault;
  Reached reached = Reached::too_far;
  bool reused_connection = false;
  Duration since_sending{};  // since the request's first byte, if any was sent
  // It does not count towards ejection: another request on the connection has reported it, or this one is of
  // a kind that makes healthy servers close.
  bool spares_server = false;
  // The server refused the request by ending its connection with an error, perhaps because of the request.
  bool broke_connection = false;

  bool is_servers_fault() const { return fault.blame() == http::Blame::server; }

  // The request itself may have killed a server that drops it this late, as gunicorn's timeout kills a
  // worker.
  bool was_dropped_late() const {
    return reached == Reached::no_answer && since_sending > std::chrono::seconds(1);
  }

  // The server had closed the pooled connection, or closed it as the request arrived.
  bool was_stale() const {
    return reused_connection && !was_dropped_late() &&
           (reached == Reached::nothing_sent || reached == Reached::no_answer);
  }

  // ENOENT counts, since a Unix server that is restarting may have removed its socket.
  bool was_refused() const {
    const int code = fault.system_code;
    return reached == Reached::no_connection &&
           (code == ECONNREFUSED || code == ENOENT || code == EADDRNOTAVAIL);
  }

  bool was_unreachable(const os::SocketAddress& address) const {
    return reached == Reached::no_connection && !address.is_unix() && dns::is_unreachable(fault.system_code);
  }

  // An attempt that proxyd shed is marked `too_far` only so that it is not repeated.
  bool may_have_been_seen() const {
    return reached >= Reached::no_answer && fault.blame() != http::Blame::overload;
  }
};

}  // namespace proxyd::backend
