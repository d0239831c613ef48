#include "handlers/backend/detached_stream.h"

namespace proxyd::backend {

DetachedStream::DetachedStream(CallContext& context, Attempt& attempt, std::unique_ptr<http::BodySource> body,
                               limits::Permit permit, Callback end_call)
    : context_(context),
      attempt_(attempt),
      body_(std::move(body)),
      permit_(std::move(permit)),
      end_call_(end_call) {
  context_.detached_calls.push_back(*this);
  if (!body_) return;
  ++context_.detached_uploads;
  // The attempt may be waiting for the old stream. It may also be on the stack, so it cannot be called here.
  context_.loop.arm(resume_, {});
}

void DetachedStream::close() {
  resume_.cancel();
  permit_ = {};
  if (body_) --context_.detached_uploads;
  unlink();
  context_.on_detached_call_ended();
}

// The final head shows that the server has finished its work, so the slot can be released.
void DetachedStream::send_head(http::ResponseHead& head) {
  if (!head.is_interim()) end_call();
}

// An endless response must not keep the call alive once the server has had time to read the body.
void DetachedStream::send_data(Slice /*bytes*/) {
  if (attempt_.owes_body()) return;
  const Instant now = context_.loop.now();
  if (!delivered_at_) delivered_at_ = now;
  if (now >= *delivered_at_ + kLeastTimeToRead) end_call();
}

void DetachedStream::resume_attempt() {
  attempt_.on_credit();
  if (linked()) attempt_.on_body_ready();
}

}  // namespace proxyd::backend
