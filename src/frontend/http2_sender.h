#pragma once

#include <optional>

#include "frontend/context.h"
#include "frontend/http2_stream.h"
#include "frontend/transfer_monitor.h"
#include "protocol/http2/session.h"

namespace proxyd::frontend {

// The sending half of an HTTP/2 connection. It shares the socket buffer and the connection's flow-control
// window among the streams, round robin, and checks that the client frees both fast enough. A stream gets
// credit only for what can be sent at once, so the rest of its response waits in its own spool and blocks no
// other stream.
class Http2Sender : Pinned {
 public:
  // `on_slow` is called when the client has failed a rate check, which sets fault(), or is_overdue().
  Http2Sender(Context& context, io::Socket& socket, http2::Session& session, Callback on_slow)
      : context_(context), socket_(socket), session_(session), on_slow_(on_slow) {}

  // Returns how many bytes the stream may send now. After a result of 0, Http2Stream::on_credit() follows.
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
  // True if frames that are not flow-controlled are piling up. The connection must then stop reading, so that
  // the client cannot cause more.
  bool has_frame_backlog() const;
  bool has_proven_reader() const { return socket_.is_proven_reader(); }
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
  std::optional<size_t> share_;        // the credit left for the stream whose turn it is
  std::optional<size_t> socket_room_;  // as measured since the last write
  size_t overhead_ = 0;  // Bytes that are not flow-controlled, written since the socket last drained.
  uint64_t body_bytes_ = 0;
  TransferMonitor socket_monitor_;
  TransferMonitor window_monitor_;
  const http::Fault* fault_ = nullptr;
  Timer rate_check_{Callback::to<&Http2Sender::check_rates>(this)};
};

}  // namespace proxyd::frontend
