#pragma once

#include <functional>
#include <memory>

#include "config/config.h"
#include "core/base/client_key.h"
#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "handlers/backend/http1/private_connections.h"
#include "protocol/http/fault.h"
#include "services/limits/address_table.h"
#include "services/tls/server.h"

namespace proxyd::frontend {

// A listener's settings as its connections see them. A reload changes them in place.
struct ListenerState : config::Listener {
  enum class Fate : uint8_t {
    open,
    replaced,  // by one that might not have let its connections in: each has time for one last request
    removed,   // its connections only finish what they have begun
  };

  Fate fate = Fate::open;

  bool is_open() const { return fate == Fate::open; }
  bool is_removed() const { return fate == Fate::removed; }
};

// What a connection knows of its client, for each of its requests.
struct ClientInfo {
  os::IpAddress peer;
  std::shared_ptr<const ListenerState> listener;
  std::shared_ptr<const tls::ClientCertificate> certificate;  // if it presented one
  uint64_t client_ca_hash = 0;                                // of the TLS server that let it in
  mutable backend::PrivateConnections logins;                 // each of its requests may use and add to them
  uint16_t server_port = 0;                                   // that it connected to, by any PROXY header
  bool is_tls = false;
};

// A client that has been let in, as it is handed from one kind of connection to the next.
struct AcceptedClient {
  io::SocketPtr socket;  // its new holder must set a handler
  ClientInfo link;
  limits::Permit permit;
  Slice input;  // read, but not used
  Instant head_deadline;
  bool chose_http2 = false;  // by ALPN
};

// A client's connection, in any protocol. It owns itself, and is disposed of when it closes.
class Connection : public io::Disposable, public ListNode<Connection> {
 public:
  virtual const ClientInfo& link() const = 0;
  // The worker has begun to drain, or the connection's listener is closing.
  virtual void on_drain() = 0;
  virtual void close() = 0;
  // Closes it because another needs what it holds. Its requests end with `fault`.
  virtual void evict(const http::Fault& /*fault*/) { close(); }
  // Before proxyd closes it: gives the logs the reason why its unfinished responses end.
  virtual void note_cut_off(const http::Fault& /*fault*/) {}
  // Whom it is serving. Behind a trusted proxy, that changes with each HTTP/1 request.
  virtual const os::IpAddress& client() const { return link().peer; }
  // These two tell apart the requests of an HTTP/2 connection.
  virtual void for_each_client(const std::function<void(const os::IpAddress&)>& visit) const {
    visit(client());
  }
  virtual void evict_request(ClientKey /*client*/, const http::Fault& fault) { evict(fault); }
  // When it last became idle or busy.
  Instant since() const { return since_; }
  // It has no request in progress, or its client is lagging in a body.
  virtual bool may_give_way() const = 0;
  // All its requests are, as http::Stream::is_overdue() has it.
  virtual bool is_overdue() const { return false; }

 private:
  friend class ConnectionSet;

  Instant since_;
  bool busy_ = false;
};

}  // namespace proxyd::frontend
