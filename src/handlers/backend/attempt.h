#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "config/jobs.h"
#include "core/base/units.h"
#include "core/io/socket.h"
#include "core/os/socket_address.h"
#include "protocol/http/stream.h"
#include "protocol/http1/body_decoder.h"

namespace proxyd::tls {
class Client;
}

// One try at one server. An attempt is a Responder that sends the response's head and data to its stream, but
// leaves the ending to its observer, which may prefer to try again.
namespace proxyd::backend {

// A server that has answered early gets at least this long to read what its kernel holds of the body.
inline constexpr Duration kLeastTimeToRead = std::chrono::seconds(1);

struct RoundTripLimits {
  Duration connect_timeout{};
  Duration response_timeout{};
  Duration stream_timeout{};
  Duration thread_timeout{};  // to wait for a pool thread
  ByteSize max_header;
  bool keep_alive = false;
  bool is_private = false;  // the connection will serve no other client
};

// What it refers to outlives the attempt, except that `request` may go once its head has been sent.
struct RoundTripPlan {
  const http::RequestHead& request;
  const os::SocketAddress& address;
  std::string_view default_authority;  // for a request that names no host
  RoundTripLimits limits;
  tls::Client* tls = nullptr;  // null for a plain server
  std::span<const config::StatusRange> other_successes;

  // After such a status the rest of the body is still sent, since the asker takes it for delivered.
  bool is_success(uint16_t status) const {
    return status < 300 || std::ranges::any_of(other_successes, [status](const auto& range) {
             return range.contains(status);
           });
  }
};

// How far a failed attempt got, which decides whether another is safe.
enum class Reached : uint8_t {
  no_connection,
  nothing_sent,
  no_answer,  // the server closed, and may have acted
  too_far,    // an answer began, or the server is still at work
};

struct Failure {
  http::Fault fault;
  Reached reached = Reached::too_far;
  bool reused_connection = false;
  Duration since_sending{};  // from the request's first byte, if there was one
};

class Attempt : public http::Responder {
 public:
  // The server has been given the whole request, and has not begun its final answer.
  virtual bool keeps_server_busy() const { return false; }
  // The server has begun to answer with success, and has yet to get the whole request.
  virtual bool owes_body() const { return false; }
  // How the rest of the request's body is to be framed, if its end has not been written.
  virtual std::optional<http1::Delimiter> unfinished_body() const { return {}; }

 protected:
  ~Attempt() = default;
};

class RoundTripObserver {
 public:
  // The last chance to cancel the attempt before anything is sent.
  virtual void on_about_to_send() {}

  // The response has ended while the attempt owes_body(). It goes on sending that.
  virtual void on_answered_early(const http::Fields& /*trailers*/) {}

  // Exactly one of these ends an attempt that is not cancelled.
  // `reusable` is null unless the connection can take another request.
  virtual void on_answered(io::SocketPtr reusable, const http::Fields& trailers) = 0;
  // The stream has been sent the 101. `early` is what the server sent after it.
  virtual void on_upgraded(io::SocketPtr socket, Slice early) = 0;
  virtual void on_failed(const Failure& failure) = 0;

 protected:
  ~RoundTripObserver() = default;
};

}  // namespace proxyd::backend
