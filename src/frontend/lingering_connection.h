#pragma once

#include "core/base/recycler.h"
#include "frontend/connection.h"
#include "frontend/context.h"
#include "frontend/transfer_monitor.h"

namespace proxyd::frontend {

// The lingering close of a connection after its last response, in any protocol. Closing too soon would lose
// the end of that response: a closed socket answers any input with a reset, and the kernel soon gives up on
// one whose reader has paused. So input is discarded until the client has received everything, and then until
// the client closes, goes silent or reaches a time limit.
class LingeringConnection final : public Connection, io::SocketHandler, public Pooled {
 public:
  static constexpr uint64_t kEverything = UINT64_MAX;

  // Replaces `predecessor` in the worker's ConnectionSet. The responses end within the socket's first
  // `owed_bytes`. Later bytes, such as a GOAWAY, are not worth waiting for.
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
  TransferMonitor monitor_;  // Runs while the client is known to have bytes left to receive.
  Instant last_heard_;
  Instant reads_until_;
  bool input_ended_ = false;
  Timer timer_{Callback::to<&LingeringConnection::check_progress>(this)};
};

}  // namespace proxyd::frontend
