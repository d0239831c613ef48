#pragma once

#include "frontend/connection.h"
#include "frontend/context.h"
#include "frontend/http2_sender.h"
#include "frontend/http2_stream.h"
#include "protocol/http2/session.h"

namespace proxyd::frontend {

// An HTTP/2 client connection. It feeds input to the session, owns an Http2Stream for each request, and runs
// the connection-level timers. Every event ends with a call to process_pending().
class Http2Connection final : public Connection, io::SocketHandler, http2::StreamOwner, public Pooled {
 public:
  // Replaces `predecessor` in the worker's ConnectionSet.
  Http2Connection(Context& context, AcceptedClient accepted, Connection& predecessor);

  void on_drain() override;
  void close() override;
  void evict(const http::Fault& fault) override;
  void for_each_client(const std::function<void(const os::IpAddress&)>& visit) const override;
  void evict_request(ClientKey client, const http::Fault& fault) override;
  void record_abort(const http::Fault& fault) override;
  bool is_evictable() const override;
  bool is_overdue() const override;

  // Http2Stream uses the rest of the public functions.
  Context& context() const { return context_; }
  const ClientInfo& client_info() const override { return client_info_; }
  const io::Socket& socket() const { return *socket_; }
  http2::Session& session() { return session_; }
  Http2Sender& sender() { return sender_; }
  // True while proxyd itself has stopped reading, for up to `io_timeout`. That delay is not the client's.
  bool are_timeouts_suspended() const;
  void send_soon() { context_.loop.defer(process_pending_); }
  void note_change(Http2Stream& stream);
  void note_request();
  void note_grpc_call() { carries_grpc_ = true; }

 private:
  enum class Phase : uint8_t { preface, idle, busy };
  enum class Drain : uint8_t { none, pending, announced, final };

  void on_received(Slice bytes) override;
  void on_input_ended() override { on_client_gone(); }
  void on_receive_failed(int /*error*/) override { on_client_gone(); }
  void on_drained() override;
  void on_send_failed(int /*error*/) override { on_client_gone(); }
  void on_hangup(bool /*reset*/) override;
  http2::Stream& open_stream() override;

  void on_client_gone();
  void process_pending();
  void process_changed_streams();
  void finish_stream(Http2Stream& stream);
  void finish_all_streams();
  void update_timers();
  void become_idle();
  void hibernate() { session_.hibernate(); }
  void update_reading();
  void advance_drain();
  void stop();
  void linger();
  void on_timeout();
  void on_head_timeout();
  void on_too_slow();
  void report_fault(const http::Fault& fault);

  Context& context_;
  io::SocketPtr socket_;  // null once closed
  ClientInfo client_info_;
  limits::Permit permit_;
  http2::Session session_;
  Http2Sender sender_;
  // Owned; disposed of by finish_stream(). Mutable only because a list cannot be walked as const.
  mutable List<Http2Stream, OpenTag> streams_;
  List<Http2Stream, ChangedTag> changed_;
  uint64_t sent_when_idle_ = 0;  // bytes sent up to the end of the last response
  uint32_t timed_head_ = 0;      // the stream that head_timer_ is running for
  Phase phase_ = Phase::preface;
  Drain drain_ = Drain::none;
  bool reading_ = true;
  bool carries_grpc_ = false;
  Instant last_reading_;
  // The timeout of the preface and idle phases.
  Timer timer_{Callback::to<&Http2Connection::on_timeout>(this)};
  Timer head_timer_{Callback::to<&Http2Connection::on_head_timeout>(this)};
  Timer drain_timer_{Callback::to<&Http2Connection::advance_drain>(this)};
  Timer hibernation_{Callback::to<&Http2Connection::hibernate>(this)};
  Timer memory_check_{Callback::to<&Http2Connection::update_reading>(this)};
  io::Deferred process_pending_{Callback::to<&Http2Connection::process_pending>(this)};
};

}  // namespace proxyd::frontend
