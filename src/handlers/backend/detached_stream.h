#pragma once

#include <memory>
#include <optional>

#include "core/base/recycler.h"
#include "handlers/backend/call_context.h"

namespace proxyd::backend {

// Stands in for the client's stream in a call that outlives its client. It supplies the rest of the request's
// body, discards the response, and ends the call when the server no longer needs it.
class DetachedStream final : public http::Stream, public ListNode<DetachedStream>, public Pooled {
 public:
  // `body` is null if the server already has the whole request. `end_call` must lead to close().
  DetachedStream(CallContext& context, Attempt& attempt, std::unique_ptr<http::BodySource> body,
                 limits::Permit permit, Callback end_call);

  void end_call() const { end_call_(); }
  // Gives up everything except the body source, which may be on the stack.
  void close();
  bool body_has_failed() const { return body_->has_failed(); }

  http::BodyRead read_body(size_t most) override { return body_->read(most); }
  const http::Fields& request_trailers() const override { return body_->trailers(); }
  void send_head(http::ResponseHead& head) override;
  size_t credit(size_t wanted) override { return wanted; }
  void send_data(Slice bytes) override;
  // The upload may go on after the response's end.
  void send_end(const http::Fields& /*trailers*/) override {}
  void abort(const http::Fault& /*fault*/) override { end_call(); }

 private:
  void resume_attempt();

  CallContext& context_;
  Attempt& attempt_;
  std::unique_ptr<http::BodySource> body_;
  limits::Permit permit_;
  Callback end_call_;
  std::optional<Instant> delivered_at_;  // when the server's kernel was first seen to have the whole body
  Timer resume_{Callback::to<&DetachedStream::resume_attempt>(this)};
};

}  // namespace proxyd::backend
