#pragma once

#include "core/base/recycler.h"
#include "frontend/exchange.h"
#include "frontend/half_close_probe.h"
#include "frontend/http1_connection.h"
#include "frontend/transfer_monitor.h"
#include "protocol/http1/body_decoder.h"
#include "protocol/http1/writer.h"

namespace proxyd::frontend {

// The ClientStream for one HTTP/1 request. It decodes the body, writes the response, and enforces the
// client's timeouts and minimum rate in both directions.
class Http1Stream final : http::ClientStream, public io::Disposable, public Pooled {
 public:
  Http1Stream(Http1Connection& connection, Instant began);

  // Starts the request. `parser` must have found a whole head or an error.
  void start(http1::RequestParser& parser);
  // Answers a request whose head was never completed.
  void refuse(const http::Fault& fault) { exchange_.fail(fault); }
  void record_abort(const http::Fault& fault) {
    if (!response_over_ || download_monitor_.waiting()) exchange_.record_abort(fault);
  }

  // Ends the request at once. Returns true if the socket's output then holds a complete error response.
  bool evict(const http::Fault& fault);
  const os::IpAddress& client() const { return exchange_.request().client.address; }

  // The connection has more input, or has seen its end.
  void on_input();
  void on_half_closed();
  void on_reset();
  void on_drained();
  bool is_lagging() const {
    return upload_monitor_.is_lagging(loop_.unpaused_now()) ||
           download_monitor_.is_lagging(loop_.unpaused_now(), connection_.socket());
  }
  bool is_overdue() const override { return download_monitor_.is_overdue(); }
  // Ends the exchange and stops the timers. Only disposal may follow.
  void finish();

 private:
  using Next = Http1Connection::Next;

  http::BodyRead read_body(size_t most) override;
  http::BodyRead read_tunnel(size_t most) override;
  const http::Fields& request_trailers() const override { return decoder_.trailers(); }
  void ignore_body() override;
  void keep_body() override { keeps_body_ = true; }
  void watch_for_departure() override;
  os::IpAddress local_address() const override { return connection_.socket().local_address(); }
  bool reads_in_bulk() const override { return connection_.socket().is_proven_reader(); }
  void on_queued() override { half_close_probe_.probe_now(); }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override;
  void send_data(Slice bytes) override;
  io::Socket* splice_target() override;
  void note_spliced(size_t /*count*/) override { flush(); }
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  http::BodyRead await_body(size_t most);
  size_t excess_bytes();
  bool check_memory();
  void open_tunnel();
  void choose_framing(const http::ResponseHead& head);
  void write_head(const http::ResponseHead& head, http1::Persistence persistence);
  void flush();
  void wait_on(TransferMonitor& monitor);
  void check_rates();
  void advance();

  Http1Connection& connection_;
  io::Loop& loop_;
  Exchange exchange_;
  http1::BodyDecoder decoder_;
  const http::Fault* body_fault_ = nullptr;  // for advance() to pass on
  http1::Delimiter delimiter_ = http1::Delimiter::length;
  Next next_ = Next::linger;
  bool tunnel_ = false;
  bool keeps_body_ = false;  // The request body is read to its end, even after the response has ended.
  bool past_body_ = false;   // the decoder has gone on to the tunnel's bytes
  bool ignoring_body_ = false;
  bool response_began_ = false;
  bool response_over_ = false;
  bool is_over_ = false;  // the stream has ended by itself, rather than with its connection
  TransferMonitor::Limits limits_;
  uint64_t body_bytes_ = 0;
  TransferMonitor upload_monitor_;
  TransferMonitor download_monitor_;
  HalfCloseProbe half_close_probe_{loop_, Callback::to<&Http1Stream::advance>(this)};
  Timer rate_check_{Callback::to<&Http1Stream::check_rates>(this)};
  io::Deferred advance_{Callback::to<&Http1Stream::advance>(this)};
};

}  // namespace proxyd::frontend
