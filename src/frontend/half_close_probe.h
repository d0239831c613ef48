#pragma once

#include "core/io/loop.h"

namespace proxyd::frontend {

// Finds out whether an HTTP/1 client that has sent FIN has disconnected or has only half-closed. TCP shows
// the difference only when data is sent: a client that has disconnected answers with a reset.
class HalfCloseProbe {
 public:
  // `on_change` means that is_resolved() should be asked again.
  HalfCloseProbe(io::Loop& loop, Callback on_change) : loop_(loop), on_change_(on_change) {}

  // Call this when the FIN arrives. If no final head is sent within a second, the "H" that begins every
  // response head is sent early as a probe.
  void start(io::Socket& socket);
  // Sends the probe at once, for a request that is not worth starting if its client has gone. Call start()
  // first.
  void probe_now();
  void stop() { timer_.cancel(); }
  bool has_started() const { return socket_ != nullptr; }

  // Call this before writing each head. Returns how many of its bytes were already sent as the probe.
  size_t begin_head(bool is_final);
  // Call this once the kernel has the whole response. Returns true if the client has received it all, has had
  // time to reset, or never sent FIN.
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
