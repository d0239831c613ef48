#include "services/tls/socket.h"

#include <openssl/ssl.h>

#include "core/io/no_handler.h"
#include "services/tls/layered_socket.h"

namespace proxyd::tls {

io::SocketPtr connect(io::Loop& loop, const os::SocketAddress& address, SslPtr ssl,
                      io::SocketHandler& handler) {
  SSL_set_connect_state(ssl.get());
  return io::SocketPtr(
      new LayeredSocket(loop, loop.connect(address, io::no_handler()), std::move(ssl), handler));
}

io::SocketPtr adopt(io::Loop& loop, Detached connection, io::SocketHandler& handler) {
  io::SocketPtr transport = loop.adopt(std::move(connection.fd), io::no_handler());
  return io::SocketPtr(new LayeredSocket(loop, std::move(transport), std::move(connection.ssl), handler));
}

io::SocketPtr accept(HandshakeQueue& queue, Accepted connection, SslPtr ssl, io::SocketHandler& handler) {
  SSL_set_accept_state(ssl.get());
  auto* socket = new LayeredSocket(queue.loop(), std::move(connection.transport), std::move(ssl), handler);
  socket->start_as_server(queue, connection.client, connection.descriptor, std::move(connection.input));
  return io::SocketPtr(socket);
}

}  // namespace proxyd::tls
