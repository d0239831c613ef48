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

// An accepted socket and what is known about its client. Each stage of a connection hands it to the next.
struct AcceptedClient {
  io::SocketPtr socket;  // Each new owner must set the socket's handler.
  ClientInfo client_info;
  limits::Permit permit;
  Slice input;  // bytes that were read but not consumed
  Instant head_deadline;
  bool chose_http2 = false;  // by ALPN
};

// A client connection in any protocol. It owns itself, and has the loop delete it after it closes.
class Connection : public io::Disposable, public ListNode<Connection> {
 public:
  virtual const ClientInfo& client_info() const = 0;
  // Called when the worker begins to drain, or when the connection's listener is closing.
  virtual void on_drain() = 0;
  virtual void close() = 0;
  // Closes the connection to free its resources for another client. Its requests end with `fault`.
  virtual void evict(const http::Fault& /*fault*/) { close(); }
  // Logs `fault` as the reason why unfinished responses end. Call it just before close().
  virtual void record_abort(const http::Fault& /*fault*/) {}
  // The client that is being served. Behind a trusted proxy, it can change with each HTTP/1 request.
  virtual const os::IpAddress& client() const { return client_info().peer; }
  // HTTP/2 overrides the next two, because the requests of one connection can have different clients.
  virtual void for_each_client(const std::function<void(const os::IpAddress&)>& visit) const {
    visit(client());
  }
  virtual void evict_request(ClientKey /*client*/, const http::Fault& fault) { evict(fault); }
  // The time at which the connection last became idle or busy.
  Instant since() const { return since_; }
  // True if no request is in progress, or if the client is lagging in an upload or a download.
  virtual bool is_evictable() const = 0;
  // True if every request on the connection is overdue. See http::ClientStream::is_overdue().
  virtual bool is_overdue() const { return false; }

 private:
  friend class ConnectionSet;

  Instant since_;
  uint16_t headroom_bytes_ = 0;
  bool busy_ = false;
};

}  // namespace proxyd::frontend
