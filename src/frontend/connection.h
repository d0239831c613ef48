#pragma once

#include <functional>
#include <memory>

#include "config/config.h"
#include "core/base/client_key.h"
#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "protocol/http/fault.h"
#include "request/client_info.h"
#include "services/limits/address_table.h"

namespace proxyd::frontend {

using request::ClientInfo;
using request::ListenerState;

// A client that has been let in, as it is handed from one kind of connection to the next.
struct AcceptedClient {
  io::SocketPtr socket;  // its new holder must set a handler
  ClientInfo client_info;
  limits::Permit permit;
  Slice input;  // read, but not used
  Instant head_deadline;
  bool chose_http2 = false;  // by ALPN
};

// A client's connection, in any protocol. It owns itself, and is disposed of when it closes.
class Connection : public io::Disposable, public ListNode<Connection> {
 public:
  virtual const ClientInfo& client_info() const = 0;
  // The worker has begun to drain, or the connection's listener is closing.
  virtual void on_drain() = 0;
  virtual void close() = 0;
  // Closes it because another needs what it holds. Its requests end with `fault`.
  virtual void evict(const http::Fault& /*fault*/) { close(); }
  // Before proxyd closes it: gives the logs the reason why its unfinished responses end.
  virtual void record_abort(const http::Fault& /*fault*/) {}
  // Whom it is serving. Behind a trusted proxy, that changes with each HTTP/1 request.
  virtual const os::IpAddress& client() const { return client_info().peer; }
  // These two tell apart the requests of an HTTP/2 connection.
  virtual void for_each_client(const std::function<void(const os::IpAddress&)>& visit) const {
    visit(client());
  }
  virtual void evict_request(ClientKey /*client*/, const http::Fault& fault) { evict(fault); }
  // When it last became idle or busy.
  Instant since() const { return since_; }
  // It has no request in progress, or its client is lagging in a body.
  virtual bool is_evictable() const = 0;
  // All its requests are, as http::ClientStream::is_overdue() has it.
  virtual bool is_overdue() const { return false; }

 private:
  friend class ConnectionSet;

  Instant since_;
  bool busy_ = false;
};

}  // namespace proxyd::frontend
