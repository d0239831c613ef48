#pragma once

#include "core/base/recycler.h"
#include "frontend/connection.h"
#include "frontend/context.h"
#include "frontend/transfer_monitor.h"

namespace proxyd::frontend {

// A connection that has had its last response, in any protocol. Closing it too soon would lose the end of
// that response: a closed socket answers any input with a reset, and the kernel soon gives up on one whose
// reader has paused. So it is read until the client has taken everything, and then until the client closes
// too, falls silent, or has had long enough.
class LingeringConnection final : public Connection, io::SocketHandler, public Pooled {
 public:
  static constexpr uint64_t kEverything = UINT64_MAX;

  // Takes the place of `predecessor` among the worker's connections. The responses end within the socket's
  // first `owed_bytes`; what follows only says goodbye, and is not worth a wait.
  LingeringConnection(Context& context, AcceptedClient accepted, uint64_t owed_bytes,
                      Connection& predecessor);

  const ClientInfo& client_info() const override { return client_info_; }
  void on_drain() override {}
  void close() override;
  bool is_evictable() const override;
  bool is_overdue() const override { return monitor_.is_overdue(); }

 private:
  void on_received(Slice bytes) override;
  void on_input_ended() override;
  void on_receive_failed(int /*error*/) override { close(); }
  void on_drained() override;
  void on_send_failed(int /*error*/) override { close(); }
  void on_hangup(bool reset) override;

  void check_progress();
  void await_delivery(uint64_t delivered);
  void await_silence();
  Duration idle_timeout() const;

  Context& context_;
  io::SocketPtr socket_;  // null once closed
  ClientInfo client_info_;
  limits::Permit permit_;
  uint64_t owed_bytes_;
  TransferMonitor monitor_;  // waiting while the client is known to have bytes left to take
  Instant last_heard_;
  Instant reads_until_;
  bool input_ended_ = false;
  Timer timer_{Callback::to<&LingeringConnection::check_progress>(this)};
};

}  // namespace proxyd::frontend
