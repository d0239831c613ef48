#pragma once

#include <memory>

#include "frontend/context.h"
#include "frontend/paused_readers.h"
#include "frontend/response_writer.h"
#include "protocol/http/client_stream.h"
#include "request/request.h"
#include "request/request_body.h"

namespace proxyd::frontend {

// One request and its response, in any protocol. It finds the route, starts the responder that the route's
// handlers make, and acts as that responder's stream. If the request fails, the route's error handlers answer
// instead. The ClientStream never calls back into the exchange during a call from the exchange.
class Exchange final : Pinned, http::Stream, PausedReader {
 public:
  // `connection` must stay valid until finish(). `began` is when the request's first byte arrived.
  Exchange(Context& context, http::ClientStream& client, const ClientInfo& connection, Instant began);

  // The protocol's parser fills this in, before start() or fail().
  http::RequestHead& head() { return head_; }
  // The client's address is the peer's until start() has applied a trusted proxy's X-Forwarded-For.
  const request::Request& request() const { return request_; }

  void start();
  // Answers with the fault or, if a response has begun, aborts it.
  void fail(const http::Fault& fault);
  // Records why the response will not end, when proxyd is about to close the connection.
  void record_abort(const http::Fault& fault);
  // Logs the request, once its response has been sent or abandoned. Only destruction may follow.
  void finish();

  void on_body_ready();
  void on_credit();
  // The client has sent FIN after its request: it may be gone, or only half closed.
  void on_half_closed();
  // The client that sent FIN did not receive the whole response, so it had disconnected.
  void on_client_gone();
  // The client has reset or cancelled the request while it was keeping up with the response.
  void on_client_cancelled();
  // ClientStream::is_overdue() has become true.
  void on_overdue() { context_.paused_readers.add(*this); }

 private:
  // The phases are before the final head, after it, and after an abort or finish().
  enum class Phase : uint8_t { awaiting, responding, closed };

  http::BodyRead read_body(size_t most) override;
  http::BodyRead read_tunnel(size_t most) override { return body_.read_tunnel(most); }
  const http::Fields& request_trailers() const override { return client_.request_trailers(); }
  void ignore_body() override { client_.ignore_body(); }
  std::unique_ptr<http::BodySource> release_body(Callback ready) override { return body_.release(ready); }
  bool rewind_body() override { return body_.rewind(); }
  void discard_body() override { body_.discard(); }
  void on_queued() override;
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return writer_.credit(wanted, responder_.get()); }
  void send_data(Slice bytes) override { writer_.send_data(std::move(bytes)); }
  io::Socket* splice_target() override { return writer_.splice_target(); }
  void note_spliced(size_t count) override { writer_.note_spliced(count); }
  void send_end(const http::Fields& trailers) override;
  void abort(const http::Fault& fault) override;

  bool is_overdue() const override { return client_.is_overdue(); }
  bool holds_up_others() const override { return responder_ && responder_->holds_up_others(); }
  spool::Spool& spool() override { return writer_.spool(); }
  void evict(const http::Fault& fault) override;

  void run_route();
  bool adapt_to_grpc(http::ResponseHead& head);

  Context& context_;
  http::ClientStream& client_;
  // Released for a long-lived response, so that it does not keep an old config alive.
  std::shared_ptr<WorkerConfig> worker_config_;
  Phase phase_ = Phase::awaiting;
  bool has_failed_ = false;
  bool half_closed_ = false;
  bool awaits_grpc_status_ = false;  // the response is gRPC's, and its trailers have yet to come
  bool was_waiting_at_fin_ = false;  // false if the FIN was the usual end of a long-lived response
  InlineArena<1536> arena_;
  http::RequestHead head_{arena_};
  request::RequestBody body_{context_.spools, client_, Callback::to<&Exchange::on_body_ready>(this)};
  ResponseWriter writer_{context_.spools, client_, arena_, Callback::to<&Exchange::on_credit>(this)};
  request::Request request_;
  http::ResponderPtr responder_;
};

}  // namespace proxyd::frontend
