#pragma once

#include "core/base/recycler.h"
#include "frontend/context.h"

namespace proxyd::frontend {

// A connection in a stage that comes before HTTP. Like an unfinished head, it has until the visitor's
// deadline and may be evicted. It closes once it has handed the visitor on.
class PreHttpConnection : public Connection, protected io::SocketHandler, public Pooled {
 public:
  const ClientInfo& client_info() const final { return accepted_.client_info; }
  void on_drain() final;
  void close() final;
  bool is_evictable() const final { return true; }

 protected:
  PreHttpConnection(Context& context, AcceptedClient accepted);

  virtual void on_timeout() { close(); }
  // Moves the visitor's deadline past the time that a pause took from it. False if it has passed even so.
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
