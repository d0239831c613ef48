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

// One request on an HTTP/2 connection, as a ClientStream. Calls from the exchange only queue frames, and news
// from the session only marks it as changed. The connection acts on both when neither is on the stack.
class Http2Stream final : http::ClientStream,
                          Evictable,
                          public io::Disposable,
                          public ListNode<OpenTag>,
                          public ListNode<ChangedTag>,
                          public ListNode<CreditTag>,
                          public Pooled {
 public:
  // As in HTTP/1, a connection may always have one request. A stream that opens beside another `is_extra`.
  Http2Stream(Http2Connection& connection, bool is_extra);

  http2::Stream& wire() { return wire_; }
  // Tells the exchange what has changed. False once the stream is done with.
  bool process_changes();
  void on_credit();
  // Reminds the exchange of unread bytes that hold up other streams.
  void offer_body();
  // Whether its own window lets it send. If not, the client's time runs once it has been sent all so far.
  bool check_window();
  bool is_lagging() const;
  bool is_overdue() const override;
  // Follows each judgement of a pace that its response depends on.
  void check_overdue();
  // The client has cancelled it, or has gone.
  void on_reset();
  void evict(const http::Fault& fault) override;
  const os::IpAddress& client() const { return exchange_.request().client.address; }
  // Records why it ends, without answering.
  void drop(const http::Fault& fault);
  void record_abort(const http::Fault& fault) {
    if (!wire_.response_sent()) exchange_.record_abort(fault);
  }
  // Only disposal may follow.
  void finish();

 private:
  enum class Phase : uint8_t {
    reading_head,
    awaiting,    // the exchange's final head
    responding,  // the head is out
    ending,      // the exchange has sent its end
    aborted,
    finished,  // the exchange is, though the client may still be sending
  };

  http::BodyRead read_body(size_t most) override;
  const http::Fields& request_trailers() const override { return wire_.request().trailers(); }
  bool body_holds_up_others() const override;
  void hold_back_body(bool held) override;
  void ignore_body() override;
  void keep_body() override { keeps_body_ = true; }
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
  bool keeps_body_ = false;  // it is read to its end, even after the response's
  bool reported_fault_ = false;
  bool is_extra_;
  Instant opened_ = loop_.now();
  RequestBudget::Claim stream_claim_{*this};
  RequestBudget::Claim large_head_{*this};
  TransferMonitor::Limits limits_;
  TransferMonitor upload_monitor_;
  TransferMonitor download_monitor_;
  uint64_t others_uploaded_ = 0;  // on this connection, at the last check
  Timer timer_{Callback::to<&Http2Stream::on_timer>(this)};
};

}  // namespace proxyd::frontend
