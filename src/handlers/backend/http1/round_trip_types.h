#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "config/jobs.h"
#include "core/base/units.h"
#include "core/io/socket.h"
#include "core/os/socket_address.h"
#include "handlers/backend/attempt.h"
#include "protocol/http1/body_decoder.h"

namespace proxyd::tls {
class Client;
}

// What goes into a round trip and what comes out, whether it runs on the worker's loop or on a pool thread.
namespace proxyd::backend {

struct RoundTripLimits {
  Duration connect_timeout{};
  Duration response_timeout{};
  Duration stream_timeout{};
  Duration thread_timeout{};  // the longest wait for a pool thread
  ByteSize max_header;
  bool keep_alive = false;
  bool is_private = false;   // the connection will serve no other client
  bool joins_chunks = true;  // small chunks are copied into one piece
  // The server closes after each response, but perhaps later than proxyd would.
  bool resets_when_done = false;
  // A reset loses none of the response, as on a Unix socket, and so only means that the body went unread.
  bool may_end_in_reset = false;
};

// Everything referred to outlives the round trip, except that `request` may be freed once its head is sent.
struct RoundTripPlan {
  const http::RequestHead& request;
  const os::SocketAddress& address;
  std::string_view default_authority;  // for a request that names no host
  RoundTripLimits limits;
  tls::Client* tls = nullptr;  // null for a plain server
  std::span<const config::StatusRange> other_successes;
  Chain* own_head = nullptr;  // if set, this is taken and sent in place of the HTTP/1.1 head
};

// A connection whose server has answered 101.
struct Upgraded {
  io::SocketPtr socket;
  Slice early;  // what the server sent after the 101's head
  // A server may switch before it has the whole request. This is then the framing for the rest of the body.
  std::optional<http1::Delimiter> unfinished_body;
};

// Like AttemptObserver, but also takes the connection back. Unless the round trip is cancelled, exactly one
// of the last three is called.
class RoundTripObserver {
 public:
  // The last chance to cancel the round trip before anything is sent.
  virtual void on_about_to_send() {}
  virtual void on_body_sent() {}
  // The response has ended while the round trip owes_body(). It goes on sending the body.
  virtual void on_answered_early(const http::Fields& /*trailers*/) {}

  // `reusable` is null unless the connection can take another request.
  virtual void on_answered(io::SocketPtr reusable, const http::Fields& trailers) = 0;
  // The stream has been sent the 101.
  virtual void on_upgraded(Upgraded upgraded) = 0;
  virtual void on_failed(const Failure& failure) = 0;

 protected:
  ~RoundTripObserver() = default;
};

}  // namespace proxyd::backend
