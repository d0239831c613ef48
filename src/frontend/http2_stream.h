#pragma once

#include "core/base/recycler.h"
#include "frontend/exchange.h"
#include "frontend/transfer_monitor.h"
#include "protocol/http2/session.h"

namespace proxyd::frontend {

class Http2Connection;
struct OpenTag;
struct ChangedTag;
struct CreditTag;

// The ClientStream for one HTTP/2 request. Calls from the exchange only queue frames, and events from the
// session only mark the stream as changed. The connection acts on both later, so neither is re-entered.
class Http2Stream final : http::ClientStream,
                          Evictable,
                          public io::Disposable,
                          public ListNode<OpenTag>,
                          public ListNode<ChangedTag>,
                          public ListNode<CreditTag>,
                          public Pooled {
 public:
  // As in HTTP/1, a connection may always have one request. A stream that opens while another is open
  // `is_extra`, and counts against the worker's stream budget.
  Http2Stream(Http2Connection& connection, bool is_extra);

  http2::Stream& wire() { return wire_; }
  // Passes the session's events on to the exchange. Returns false once the stream can be destroyed.
  bool process_changes();
  void on_credit();
  // Prompts the exchange to read body bytes that are blocking other streams.
  void offer_body();
  // Returns true if the stream's own window is open. If it is closed and the socket has drained, the wait
  // counts against the client.
  bool check_window();
  bool is_lagging() const;
  bool is_overdue() const override;
  // Tells the exchange if the response is overdue. Call it after each rate check that affects the response.
  void check_overdue();
  // The client has cancelled the stream, or has disconnected.
  void on_reset();
  void evict(const http::Fault& fault) override;
  const os::IpAddress& client() const { return exchange_.request().client.address; }
  // Fails the request and logs `fault`, but sends no response.
  void drop(const http::Fault& fault);
  void record_abort(const http::Fault& fault) {
    if (!wire_.response_sent()) exchange_.record_abort(fault);
  }
  // Ends the exchange and releases the stream's claims. Only disposal may follow.
  void finish();

 private:
  enum class Phase : uint8_t {
    reading_head,
    awaiting,    // waiting for the exchange's final head
    responding,  // the final head has been sent
    ending,      // the exchange has sent its end
    aborted,
    finished,  // the exchange has finished, though the client may still be sending
  };

  http::BodyRead read_body(size_t most) override;
  const http::Fields& request_trailers() const override { return wire_.request().trailers(); }
  bool body_holds_up_others() const override;
  void hold_back_body(bool held) override;
  void ignore_body() override;
  void keep_body() override { keeps_body_ = true; }
  void relax_deadlines(Duration longest_stall) override;
  os::IpAddress local_address() const override;
  bool reads_in_bulk() const override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override;
  void send_data(Slice bytes) override;
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  Progress progress() const override;

  void on_change();
  void advance_request();
  bool check_memory();
  const http::Fault* claim_budgets();
  http2::ErrorCode refusal_code() const;
  void await_body();
  void finish_exchange();
  void reset(const http::Fault& fault, http2::ErrorCode code);
  void wait_on(TransferMonitor& monitor);
  void on_timer();
  void check_upload();
  void check_download();

  Http2Connection& connection_;
  io::Loop& loop_;
  http2::Session& session_;
  Exchange exchange_;
  http2::Stream wire_;
  Phase phase_ = Phase::reading_head;
  bool awaits_body_ = false;
  bool keeps_body_ = false;  // The request body is read to its end, even after the response has ended.
  bool reported_fault_ = false;
  bool is_extra_;
  Instant opened_ = loop_.now();
  RequestBudget::Claim stream_claim_{*this};
  RequestBudget::Claim large_head_{*this};
  TransferMonitor::Limits limits_;
  std::optional<Duration> longest_stall_;  // set if the deadlines are relaxed
  TransferMonitor upload_monitor_;
  TransferMonitor download_monitor_;
  uint64_t others_uploaded_ = 0;  // the other streams' body bytes, at the last check
  Timer timer_{Callback::to<&Http2Stream::on_timer>(this)};
};

}  // namespace proxyd::frontend
