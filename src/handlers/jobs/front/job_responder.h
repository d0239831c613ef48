#pragma once

#include "handlers/jobs/rpc/rpc_call.h"
#include "services/control/json.h"

namespace proxyd::jobs {

// The base of the responders that answer a request with an RPC to the job runner.
class JobResponder : public http::Responder, protected RpcCallHandler, public io::Disposable {
 public:
  void on_body_ready() override { rpc_call_.resume(); }
  void on_credit() override { rpc_call_.resume(); }

 protected:
  JobResponder(RpcClient& rpc, http::Stream& stream, bool is_head)
      : loop_(rpc.loop), stream_(&stream), is_head_(is_head), rpc_call_(rpc, *this) {}

  http::BodyRead read_body(size_t most) override { return stream_->read_body(most); }
  void rewind_body() override { stream_->rewind_body(); }
  size_t credit(size_t wanted) override { return stream_->credit(wanted); }
  void on_body(Slice bytes, bool is_last) override;
  void on_failed(const Error& error) override;

  // Sends head_. If the response has a body, on_body() sends it. Otherwise this ends the response.
  void send_head(uint64_t body_size);
  // Sends a complete response: head_ with this status, and `body`.
  void send_json(uint16_t status, const Json& body);
  void refuse(const http::Fault& fault) { stream_->abort(fault); }

  RpcCall& rpc_call() { return rpc_call_; }
  http::ResponseHead& head() { return head_; }

 private:
  void cancel() override;

  io::Loop& loop_;
  http::Stream* stream_;  // null once cancelled
  bool is_head_;
  InlineArena<512> arena_;
  http::ResponseHead head_{arena_};
  RpcCall rpc_call_;
};

}  // namespace proxyd::jobs
