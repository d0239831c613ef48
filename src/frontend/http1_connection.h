#pragma once

#include "core/base/recycler.h"
#include "frontend/connection.h"
#include "frontend/context.h"
#include "protocol/http1/request_parser.h"

namespace proxyd::frontend {

class Http1Stream;

// An HTTP/1 client connection. It reads request heads, and lends its socket to one Http1Stream at a time.
// Every HTTP client starts here, and is handed to an Http2Connection if it speaks HTTP/2. Most connections
// are idle, so per-request state belongs in the stream.
class Http1Connection final : public Connection, io::SocketHandler, public Pooled {
 public:
  // What the connection does after a stream has ended.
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

  // Http1Stream uses the rest of the public functions.
  Context& context() const { return context_; }
  io::Socket& socket() const { return *socket_; }
  const ClientInfo& client_info() const override { return client_info_; }
  Slice& input() { return input_; }
  bool input_ended() const { return input_ended_; }
  // Watches for a disconnect once the request has been read, and reads ahead as little as possible.
  void watch_client();
  void on_stream_over(Next next);
  // Claims `excess` bytes, which the head and trailers use beyond their free allowance. Returns false if the
  // worker's budget has no room for them.
  bool reserve_head_memory(size_t excess) {
    return (excess == 0 && !large_head_) || resize_head_claim(excess);
  }

 private:
  enum class Phase : uint8_t { unused, idle, reading_head, serving };

  struct NextRequest : io::Deferred, Pooled {
    using Deferred::Deferred;
  };

  // The claim on the memory budget. It is allocated only for a large head, to keep other connections small.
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
  void report_held_input();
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

// An idle client must cost under 512 bytes, including its socket and the allocator's headers.
static_assert(sizeof(Http1Connection) <= 304);

}  // namespace proxyd::frontend
