#pragma once

#include <memory>
#include <optional>
#include <span>

#include "config/config.h"
#include "core/os/ip_address.h"
#include "protocol/http/message.h"
#include "request/backend_trace.h"
#include "request/client_info.h"
#include "services/limits/address_table.h"

namespace proxyd::backend {

class Pool;
struct Server;

// The request that a Call is to send, and how. Everything referred to must last until the call is cancelled,
// except that `settings` may be freed once the final response head has been sent.
struct CallParams {
  const config::Backend& settings;
  const http::RequestHead& request;
  request::BackendTrace& trace;
  Duration response_timeout;
  config::Priority priority;
  uint64_t client_hash;              // for ip_hash, and for the address's share of threads and descriptors
  uint64_t fair_hash = 0;            // for the client's share of the queue, the slots and the retries
  uint64_t key_hash = 0;             // for `balance: {hash}`; 0 if the request has no key
  limits::Permit* permit = nullptr;  // the client's permit for this request, which a detached call takes over
  // The client's connection, which keeps the server's connection after an NTLM or Negotiate login. If this is
  // null, such a connection is closed.
  const request::ClientInfo* connection = nullptr;
  os::IpAddress client;
  bool is_exempt = true;  // the request is never cut off to give another address its slot or its thread
  // Delays the response's end until the request's body is sent, for a stream that takes it as proof of
  // delivery.
  bool ends_after_body = false;
  // Statuses above 299 that the stream also takes for success, so the rest of the body is still sent.
  std::span<const config::StatusRange> other_successes;
  bool is_grpc = false;             // a call that streams both ways
  std::optional<Instant> deadline;  // from its grpc-timeout
};

}  // namespace proxyd::backend
