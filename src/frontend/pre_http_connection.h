#pragma once

#include "core/base/recycler.h"
#include "frontend/context.h"

namespace proxyd::frontend {

// The base of the connection stages that come before HTTP: the PROXY header and the TLS handshake. Like an
// unfinished request head, a stage must end by `head_deadline` and may be evicted. It closes itself after
// handing the client to the next stage.
class PreHttpConnection : public Connection, protected io::SocketHandler, public Pooled {
 public:
  const ClientInfo& client_info() const final { return accepted_.client_info; }
  void on_drain() final;
  void close() final;
  bool is_evictable() const final { return true; }

 protected:
  PreHttpConnection(Context& context, AcceptedClient accepted);

  virtual void on_timeout() { close(); }
  // Extends `head_deadline` to make up for time in which the loop was paused. Returns false if the deadline
  // has passed even so, or if the connection is draining.
  bool allow_for_pause();

  Context& context_;
  AcceptedClient accepted_;

 private:
  void on_input_ended() final { close(); }
  void on_receive_failed(int /*error*/) final { close(); }
  void on_drained() final {}
  void on_send_failed(int /*error*/) final { close(); }

  Timer deadline_{Callback::to<&PreHttpConnection::on_timeout>(this)};
};

}  // namespace proxyd::frontend
