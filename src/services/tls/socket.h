#pragma once

#include <memory>
#include <string_view>

#include "core/base/client_key.h"
#include "core/io/loop.h"

struct ssl_st;

namespace proxyd::tls {

struct SslDeleter {
  void operator()(ssl_st* ssl) const;
};
using SslPtr = std::unique_ptr<ssl_st, SslDeleter>;

// Why TLS itself ended a connection. The text is static, so a failure may be kept, and may cross threads.
struct Failure {
  enum class Kind : uint8_t {
    none,         // it did not: see the errno
    closed,       // the peer left in mid-handshake
    certificate,  // the peer's was missing, or did not verify
    alert,        // the peer refused
    plain_http,   // a server was sent an HTTP request in place of a handshake
    protocol,
  };

  Kind kind = Kind::none;
  std::string_view reason;  // OpenSSL's words, such as "hostname mismatch"
};

// An idle connection that belongs to no loop.
struct Detached {
  os::Fd fd;
  SslPtr ssl;
};

// TLS over another socket, with the whole contract of io::Socket. Besides that:
// - on_connected() gives the outcome of connecting and the handshake. What is asked for before it waits.
// - Wherever a handler is told of EPROTO, failure() says why.
// - end_output() sends close_notify and then FIN. A server that closes with nothing unsent also sends
//   close_notify, unless reset_on_close() came first.
// - bytes_sent() and bytes_delivered() count encrypted bytes, less the handshake. A record counts as sent
//   once it is queued for the kernel.
// - detach() is always empty: see detach_session().
class Socket : public io::Socket {
 public:
  // Null for a plain socket.
  static Socket* of(io::Socket& socket) { return dynamic_cast<Socket*>(&socket); }

  virtual ssl_st& ssl() const = 0;
  virtual Failure failure() const = 0;
  // After on_input_ended(): the peer sent close_notify, so nobody else has cut its output short.
  virtual bool ended_cleanly() const = 0;
  // Gives up the connection, for adopt() on any loop; only closing may follow. The descriptor is empty if
  // bytes wait here in either direction, or the socket beneath cannot detach.
  virtual Detached detach_session() = 0;
  // After a failed handshake: gives up the socket beneath, whose new holder must set a handler. Only closing
  // may follow.
  virtual io::SocketPtr unwrap() = 0;
};

// These take an `ssl` that is configured but has no BIO. They leave its ex_data and app data to the caller.

// As a client.
io::SocketPtr connect(io::Loop& loop, const os::SocketAddress& address, SslPtr ssl,
                      io::SocketHandler& handler);
// Carries on with a connection from detach_session(). No on_connected() follows.
io::SocketPtr adopt(io::Loop& loop, Detached connection, io::SocketHandler& handler);

class HandshakeQueue;

struct Accepted {
  io::SocketPtr transport;
  int descriptor = -1;  // the transport's, borrowed: closing cannot wait for the loop to send close_notify
  Slice input;          // already read from it
  ClientKey client = 0;
};

// As a server. `queue` outlives the handshake.
io::SocketPtr accept(HandshakeQueue& queue, Accepted connection, SslPtr ssl, io::SocketHandler& handler);

}  // namespace proxyd::tls
