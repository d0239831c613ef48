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

// Why the TLS layer ended a connection. The text is static, so a Failure may be kept or passed between
// threads.
struct Failure {
  enum class Kind : uint8_t {
    none,         // TLS did not fail; see the errno
    closed,       // the peer left in mid-handshake
    certificate,  // the peer's certificate was missing or did not verify
    alert,        // the peer sent a fatal alert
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

// TLS over a transport socket. It keeps the whole contract of io::Socket, with these additions:
// - on_connected() reports the result of connecting and of the handshake. Earlier calls wait for it.
// - Whenever a handler gets EPROTO, failure() says why.
// - end_output() sends close_notify and then FIN. A server that closes with nothing unsent also sends
//   close_notify, unless reset_on_close() came first.
// - bytes_sent() and bytes_delivered() count encrypted bytes, excluding the handshake. A record counts as
//   sent once it is queued for the kernel.
// - detach() always returns an empty descriptor; use detach_session().
class Socket : public io::Socket {
 public:
  // Returns null for a socket without TLS.
  static Socket* of(io::Socket& socket) { return dynamic_cast<Socket*>(&socket); }

  virtual ssl_st& ssl() const = 0;
  virtual Failure failure() const = 0;
  // After on_input_ended(), true if the peer sent close_notify, which proves that the input was not
  // truncated.
  virtual bool ended_cleanly() const = 0;
  // Releases the connection, for adopt() on any loop. Afterwards this socket may only be closed. The
  // descriptor is empty if bytes are buffered in either direction, or the transport cannot detach.
  virtual Detached detach_session() = 0;
  // After a handshake that failed or that nothing follows, releases the transport, whose new owner must set a
  // handler. Afterwards this socket may only be closed.
  virtual io::SocketPtr unwrap() = 0;
};

// The functions below take an `ssl` that is configured but has no BIO. They do not use its ex_data or app
// data.

// Connects, and starts a client handshake.
io::SocketPtr connect(io::Loop& loop, const os::SocketAddress& address, SslPtr ssl,
                      io::SocketHandler& handler);
// Resumes a connection from detach_session(). The handler gets no on_connected().
io::SocketPtr adopt(io::Loop& loop, Detached connection, io::SocketHandler& handler);

class HandshakeQueue;

// An accepted connection that is about to start TLS.
struct Accepted {
  io::SocketPtr transport;
  // The transport's descriptor, borrowed so that closing can send close_notify without waiting for the loop.
  int descriptor = -1;
  Slice input;  // bytes already read from the transport
  ClientKey client = 0;
};

// Starts a server handshake. `queue` must outlive the handshake.
io::SocketPtr accept(HandshakeQueue& queue, Accepted connection, SslPtr ssl, io::SocketHandler& handler);

}  // namespace proxyd::tls
