#pragma once

#include "core/base/recycler.h"
#include "core/io/loop.h"
#include "handlers/backend/http1/round_trip_types.h"

namespace proxyd::backend {

// Relays bytes both ways after a 101, and passes each side's FIN on to the other.
class Tunnel final : public Attempt, io::SocketHandler, public io::Disposable, public Pooled {
 public:
  Tunnel(io::Loop& loop, http::Stream& stream, Upgraded upgraded, Duration idle_timeout);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;

 private:
  void cancel() override;

  void on_received(Slice bytes) override;
  void on_input_ended() override;
  void on_receive_failed(int error) override;
  void on_drained() override { on_body_ready(); }
  void on_send_failed(int error) override;
  void on_idle();
  void send_body();

  io::Loop& loop_;
  http::Stream& stream_;
  io::SocketPtr socket_;  // null once cancelled
  Slice early_;
  std::optional<http1::Delimiter> unfinished_body_;  // sent before any of the tunnel's bytes
  Duration idle_timeout_;
  Timer idle_{Callback::to<&Tunnel::on_idle>(this)};
  bool sending_ = true;
  bool send_failed_ = false;
  bool receiving_ = true;
};

}  // namespace proxyd::backend
