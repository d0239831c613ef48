#pragma once

#include <memory>
#include <vector>

#include "core/io/loop.h"
#include "core/os/ip_address.h"
#include "handlers/backend/pool.h"
#include "protocol/http/message.h"

namespace proxyd::backend {

// NTLM and Negotiate log in the connection, so that the server takes every later request on it for that
// user's.
bool authenticates_connection(const http::RequestHead& request);

// The idle connections to servers that one client's connection has logged in on. No other client gets them,
// and they close when this is destroyed. Each also keeps the client's address, since a balancer may carry
// several clients on one connection.
class PrivateConnections {
 public:
  PrivateConnections();
  PrivateConnections(PrivateConnections&& other) noexcept;
  PrivateConnections& operator=(PrivateConnections&& other) noexcept;
  ~PrivateConnections();

  bool empty() const { return !entries_; }
  // The server of the newest that leads to this backend, or null.
  std::shared_ptr<Server> find_server(const Pool& pool, const os::IpAddress& client) const;
  // Null if there is none. The caller must set a handler.
  io::SocketPtr take(const Server& server, const os::IpAddress& client);
  void put(io::Loop& loop, const std::shared_ptr<Server>& server, const os::IpAddress& client,
           io::SocketPtr socket);

 private:
  struct Entry;

  // Oldest first. Behind a pointer, because every idle client pays for this object.
  std::unique_ptr<std::vector<std::unique_ptr<Entry>>> entries_;
};

}  // namespace proxyd::backend
