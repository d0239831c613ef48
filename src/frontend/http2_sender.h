#pragma once

#include <optional>

#include "frontend/context.h"
#include "frontend/http2_stream.h"
#include "frontend/transfer_monitor.h"
#include "protocol/http2/session.h"

namespace proxyd::frontend {

// The sending half of an HTTP/2 connection. It shares the socket's room and the connection's window among the
// streams, in rotation, and holds the client to its pace in both. Streams are given only what can leave at
// once, so the rest of each response waits in its own spool and holds up no other.
class Http2Sender : Pinned {
 public:
  // `on_slow` means that the client has been too slow, if there is a fault(), or else that it is_overdue().
  Http2Sender(Context& context, io::Socket& socket, http2::Session& session, Callback on_slow)
      : context_(context), socket_(socket), session_(session), on_slow_(on_slow) {}

  // After 0, Http2Stream::on_credit() will follow.
  size_t credit(Http2Stream& stream, size_t wanted);
  void note_data(Http2Stream& stream, size_t size);
  void await_window(Http2Stream& stream);

  // Hands the socket all the frames that the session has.
  void write();
  void on_drained();
  // Offers what room there is to the streams that are waiting.
  void distribute_credit();
  void stop() { rate_check_.cancel(); }

  bool is_drained() const { return socket_.output().empty(); }
  // Frames that no window limits are piling up, so the client must not be allowed to ask for more.
  bool has_frame_backlog() const;
  bool is_lagging() const;
  bool is_overdue() const { return socket_monitor_.is_overdue() || window_monitor_.is_overdue(); }
  const http::Fault* fault() const { return fault_; }

 private:
  void enqueue(Http2Stream& stream);
  size_t room(size_t wanted);
  TransferMonitor::Limits limits() const { return TransferMonitor::Limits::of(context_.clients()); }
  void watch_window();
  void wait_on(TransferMonitor& monitor);
  void check_rates();

  Context& context_;
  io::Socket& socket_;
  http2::Session& session_;
  Callback on_slow_;
  List<Http2Stream, CreditTag> waiting_;
  std::optional<size_t> share_;        // what is left to the stream whose turn it is
  std::optional<size_t> socket_room_;  // as measured since the last write
  size_t overhead_ = 0;                // written since the socket last drained
  uint64_t body_bytes_ = 0;
  TransferMonitor socket_monitor_;
  TransferMonitor window_monitor_;
  const http::Fault* fault_ = nullptr;
  Timer rate_check_{Callback::to<&Http2Sender::check_rates>(this)};
};

}  // namespace proxyd::frontend
