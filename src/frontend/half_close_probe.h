#pragma once

#include "core/io/loop.h"

namespace proxyd::frontend {

// Finds out whether an HTTP/1 client that has sent FIN is gone, or has only closed its own half. TCP shows
// the difference only when it is sent something: a client that is gone resets the connection.
class HalfCloseProbe {
 public:
  // `on_change` means that is_resolved() should be asked again.
  HalfCloseProbe(io::Loop& loop, Callback on_change) : loop_(loop), on_change_(on_change) {}

  // At the FIN. If no head has gone out in a second, the byte that begins every head is sent ahead as a
  // probe.
  void start(io::Socket& socket);
  // After start(), for a request that is not worth beginning if its client has gone.
  void probe_now();
  void stop() { timer_.cancel(); }
  bool has_started() const { return socket_ != nullptr; }

  // Before each head is written: how many of its bytes have been sent already.
  size_t begin_head(bool is_final);
  // Once the kernel has the whole response: whether the client has taken it, or has had time to reset.
  bool is_resolved();
  bool is_all_delivered() const { return socket_->bytes_delivered() >= socket_->bytes_sent(); }

 private:
  void on_timer();

  io::Loop& loop_;
  Callback on_change_;
  io::Socket* socket_ = nullptr;
  std::optional<Instant> response_sent_at_;
  bool head_is_out_ = false;
  bool sent_probe_ = false;
  Timer timer_{Callback::to<&HalfCloseProbe::on_timer>(this)};
};

}  // namespace proxyd::frontend
