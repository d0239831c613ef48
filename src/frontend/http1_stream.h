#pragma once

#include "core/base/recycler.h"
#include "frontend/exchange.h"
#include "frontend/half_close_probe.h"
#include "frontend/http1_connection.h"
#include "frontend/transfer_monitor.h"
#include "protocol/http1/body_decoder.h"
#include "protocol/http1/writer.h"

namespace proxyd::frontend {

// One request on an HTTP/1 connection, as a ClientStream: it decodes the body, writes the response, and holds
// the client to its deadlines in both.
class Http1Stream final : http::ClientStream, public io::Disposable, public Pooled {
 public:
  Http1Stream(Http1Connection& connection, Instant began);

  // `parser` has a result.
  void start(http1::RequestParser& parser);
  // For a head that never became whole.
  void refuse(const http::Fault& fault) { exchange_.fail(fault); }
  void note_cut_off(const http::Fault& fault) {
    if (!response_over_ || download_pace_.waiting()) exchange_.note_cut_off(fault);
  }

  // Ends the request at once. True if the socket's output then holds a whole answer that says why.
  bool give_way(const http::Fault& fault);
  const os::IpAddress& client() const { return exchange_.request().client.address; }

  // The connection has more input, or has seen its end.
  void on_input();
  void on_half_closed();
  void on_reset();
  void on_drained();
  bool is_lagging() const {
    return upload_pace_.is_lagging(loop_.unpaused_now()) ||
           download_pace_.is_lagging(loop_.unpaused_now(), connection_.socket());
  }
  bool is_overdue() const override { return download_pace_.is_overdue(); }
  // Only disposal may follow.
  void finish();

 private:
  using Next = Http1Connection::Next;

  http::BodyRead read_body(size_t most) override;
  http::BodyRead read_tunnel(size_t most) override;
  const http::Fields& request_trailers() const override { return decoder_.trailers(); }
  void ignore_body() override;
  void keep_body() override { keeps_body_ = true; }
  void watch_for_departure() override;
  void on_queued() override { departure_.probe_now(); }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return connection_.socket().send_room(wanted); }
  void send_data(Slice bytes) override;
  io::Socket* splice_target() override;
  void note_spliced(size_t /*count*/) override { flush(); }
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  http::BodyRead await_body(size_t most);
  size_t excess_bytes();
  bool check_weight();
  void open_tunnel();
  void choose_framing(const http::ResponseHead& head);
  void write_head(const http::ResponseHead& head, http1::Persistence persistence);
  void flush();
  void wait_on(TransferMonitor& pace);
  void check_paces();
  void review();

  Http1Connection& connection_;
  io::Loop& loop_;
  Exchange exchange_;
  http1::BodyDecoder decoder_;
  const http::Fault* body_fault_ = nullptr;  // for review() to pass on
  http1::Delimiter delimiter_ = http1::Delimiter::length;
  Next next_ = Next::linger;
  bool tunnel_ = false;
  bool keeps_body_ = false;  // it is read to its end, even after the response's
  bool past_body_ = false;   // the decoder has gone on to the tunnel's bytes
  bool ignoring_body_ = false;
  bool response_began_ = false;
  bool response_over_ = false;
  bool is_over_ = false;  // the stream has ended by itself, rather than with its connection
  TransferMonitor::Limits demands_;
  uint64_t body_bytes_ = 0;
  TransferMonitor upload_pace_;
  TransferMonitor download_pace_;
  HalfCloseProbe departure_{loop_, Callback::to<&Http1Stream::review>(this)};
  Timer pace_check_{Callback::to<&Http1Stream::check_paces>(this)};
  io::Deferred review_{Callback::to<&Http1Stream::review>(this)};
};

}  // namespace proxyd::frontend
