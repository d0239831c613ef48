#pragma once

#include "core/base/recycler.h"
#include "frontend/connection.h"
#include "frontend/context.h"
#include "protocol/http1/request_parser.h"

namespace proxyd::frontend {

class Http1Stream;

// An HTTP/1 client between requests. It reads heads, and lends its socket to one stream at a time.
// Every client starts as one, and is passed on if it speaks HTTP/2.
// Most connections are idle, so whatever a request needs belongs in the stream.
class Http1Connection final : public Connection, io::SocketHandler, public Pooled {
 public:
  // What the stream leaves the connection fit for.
  enum class Next : uint8_t {
    another_request,
    close,   // the client asked for it, and sends no more
    linger,  // the client may still be sending, and a reset could destroy the response before it is read
    reset,
  };

  Http1Connection(Context& context, AcceptedClient accepted);

  void on_drain() override;
  void close() override;
  void evict(const http::Fault& fault) override;
  void record_abort(const http::Fault& fault) override;
  const os::IpAddress& client() const override;
  bool is_evictable() const override;
  bool is_overdue() const override;

  // For the stream.
  Context& context() const { return context_; }
  io::Socket& socket() const { return *socket_; }
  const ClientInfo& client_info() const override { return client_info_; }
  Slice& input() { return input_; }
  bool input_ended() const { return input_ended_; }
  // With the request read, notices the client going, without reading further ahead than it has to.
  void watch_client();
  void on_stream_over(Next next);
  // Says how much it holds in a head and trailers, beyond what is free. False if the worker has no room for
  // that.
  bool reserve_head_memory(size_t excess) {
    return (excess == 0 && !large_head_) || resize_head_claim(excess);
  }

 private:
  enum class Phase : uint8_t { unused, idle, reading_head, serving };

  struct NextRequest : io::Deferred, Pooled {
    using Deferred::Deferred;
  };

  // Only a connection with a large head pays for this.
  struct LargeHead final : Evictable, Pooled {
    explicit LargeHead(Http1Connection& its_connection) : connection(its_connection) {}
    Progress progress() const override;
    void evict(const http::Fault& fault) override;

    Http1Connection& connection;
    RequestBudget::Claim claim{*this};
  };

  void on_received(Slice bytes) override;
  void on_input_ended() override;
  void on_receive_failed(int /*error*/) override { on_hangup(true); }
  void on_drained() override;
  void on_send_failed(int /*error*/) override { on_hangup(true); }
  void on_hangup(bool reset) override;

  void await_request(Phase phase, Instant deadline);
  Duration idle_timeout() const;
  bool has_http2_preface() const;
  void switch_to_http2(Instant head_deadline);
  void read_head();
  bool resize_head_claim(size_t excess);
  Http1Stream& open_stream();
  void end_stream();
  void stop();
  void close_once_delivered();
  void linger();
  void on_timeout();

  Context& context_;
  io::SocketPtr socket_;           // null once closed
  Http1Stream* stream_ = nullptr;  // owned; disposed of by end_stream()
  ClientInfo client_info_;
  limits::Permit permit_;
  Slice input_;
  http1::RequestParser parser_;
  Timer timer_{Callback::to<&Http1Connection::on_timeout>(this)};
  std::unique_ptr<NextRequest> next_request_;  // only while a pipelined one waits for its turn
  std::unique_ptr<LargeHead> large_head_;
  Instant head_began_;
  Phase phase_ = Phase::unused;
  bool input_ended_ = false;
  bool peer_sent_fin_ = false;  // known even while input is unread
};

// With its socket and the allocator's headers, an idle client is to cost under 512 bytes.
static_assert(sizeof(Http1Connection) <= 304);

}  // namespace proxyd::frontend
