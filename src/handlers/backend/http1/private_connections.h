#pragma once

#include <memory>
#include <vector>

#include "core/io/loop.h"
#include "core/os/ip_address.h"
#include "handlers/backend/pool.h"
#include "protocol/http/message.h"

namespace proxyd::backend {

// NTLM and Negotiate authenticate the connection, so the server treats every later request on it as that
// user's.
bool authenticates_connection(const http::RequestHead& request);

// The idle server connections that one client connection has authenticated. No other client gets them, and
// they close when this object is destroyed. Each records the client's address, since a load balancer may
// carry several clients on one connection.
class PrivateConnections final : public request::ConnectionState {
 public:
  // Null if there is no client's connection, or if it has never authenticated one to a server.
  static PrivateConnections* find(const request::ClientInfo* connection) {
    return connection != nullptr ? static_cast<PrivateConnections*>(connection->backend_state.get())
                                 : nullptr;
  }
  static PrivateConnections& find_or_make(const request::ClientInfo& connection);

  ~PrivateConnections() override;

  // Returns the server of this client's newest connection to the backend, or null if there is none.
  std::shared_ptr<Server> find_server(const Pool& pool, const os::IpAddress& client) const;
  // Returns null if this client has no idle connection to the server. The caller must set a handler.
  io::SocketPtr take(const Server& server, const os::IpAddress& client);
  void put(io::Loop& loop, const std::shared_ptr<Server>& server, const os::IpAddress& client,
           io::SocketPtr socket);

 private:
  struct Entry;

  std::vector<std::unique_ptr<Entry>> entries_;  // oldest first
};

}  // namespace proxyd::backend
