#include "handlers/backend/http2/http2_attempt.h"

#include <algorithm>

#include "handlers/backend/server_socket.h"
#include "protocol/http/grpc.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;
using http::Fault;
using http::FaultKind;
using Reset = http2::RequestStream::Reset;

constexpr Fault kOverHeaderList{FaultKind::header_too_large,
                                "the head is over the server's SETTINGS_MAX_HEADER_LIST_SIZE"};
constexpr Fault kRefusedStream{FaultKind::backend_closed, "the server refused the stream"};
constexpr Fault kCancelledStream{FaultKind::stream_cancelled, "the server cancelled the stream"};
constexpr Fault kNeedsHttp1{FaultKind::stream_reset, "the server requires HTTP/1.1 for this request",
                            "backends.NAME.protocol"};

// A server refuses a stream as soon as it sees it. After this long, the body need not be kept for a retry.
constexpr Duration kTimeToRefuse = 2s;
// A server may cancel a call at its deadline, just before proxyd's own timer fires.
constexpr Duration kDeadlineSlack = 5ms;
// Uploads on one connection take turns of this size.
constexpr size_t kTurnSize = 128 * kKiB;
// The kernel gives no event as the server takes the end of an upload.
constexpr Duration kDeliveryPoll = 50ms;

}  // namespace

Http2Attempt::Http2Attempt(const Destination& destination, const CallParams& params, AttemptOptions options,
                           http::Stream& stream, AttemptObserver& observer)
    : destination_(destination),
      loop_(destination.loop),
      stream_(stream),
      observer_(observer),
      request_(params.request),
      wishes_{.connect_timeout = params.settings.connect_timeout,
              .keepalive = params.settings.keepalive,
              .response_timeout = params.response_timeout,
              .sharing = sharing_of(params.request),
              .has_body = params.request.framing.has_body,
              .avoids_idle = options.needs_new_connection},
      silence_(params),
      other_successes_(params.other_successes.begin(), params.other_successes.end()),
      deadline_(params.deadline),
      upload_(params.request.framing.has_body ? Upload::sending : Upload::complete),
      is_risky_(wishes_.sharing != Sharing::always),
      is_grpc_(params.is_grpc),
      passes_trailers_(passes_trailers(params.request)),
      wire_(arena_, params.request.is_head(), params.settings.max_header.bytes,
            Callback::to<&Http2Attempt::note_change>(this)) {
  if (options.was_dropped) wishes_.sharing = Sharing::never;
}

void Http2Attempt::start() {
  destination_.connections.place(*this);
  waited_for_connection_ = phase_ == Phase::awaiting_stream;
}

void Http2Attempt::cancel() {
  stop();
  loop_.dispose(this);
}

void Http2Attempt::on_stream_granted() {
  const std::string_view timeout = deadline_ ? grpc::format_timeout(*deadline_ - loop_.now(), arena_) : "";
  if (!connection()->session().submit(wire_, request_,
                                      {destination_.default_authority, destination_.is_tls, timeout}))
    return fail({kOverHeaderList});
  connection()->note_request();
  phase_ = Phase::awaiting_head;
  sending_since_ = loop_.now();
  observer_.on_sending_began(loop_.now());
  if (upload_ == Upload::complete) return note_progress();
  loop_.arm(acceptance_, kTimeToRefuse);
  send_body();
}

void Http2Attempt::on_body_ready() {
  if (phase_ == Phase::over || upload_ != Upload::awaiting_stream) return;
  upload_ = Upload::sending;
  send_body();
}

void Http2Attempt::on_send_room() {
  if (upload_ == Upload::sending) send_body();
}

// With no room, one byte is still read if none is queued. Otherwise a body that ends exactly where the window
// does would not be seen to end.
void Http2Attempt::send_body() {
  SharedConnection& shared = *connection();
  http2::ClientSession& session = shared.session();
  bool has_moved = !timer_.armed();
  // Most bodies are small, and asking for little costs no system call.
  size_t most = kSmallSize;
  for (size_t turn = kTurnSize; upload_ == Upload::sending && !wire_.closed();) {
    const size_t wanted = std::min({most, turn, session.send_window(wire_)});
    const size_t room = wanted > 0 ? shared.send_room(wanted) : 0;
    if (room == 0 && wire_.unsent() > 0) {
      shared.await_send_room(*this);
      break;
    }
    http::BodyRead read = stream_.read_body(std::max<size_t>(room, 1));
    if (phase_ == Phase::over) return;
    has_moved = has_moved || read.kind != http::BodyRead::Kind::wait || !is_grpc_;
    if (read.kind == http::BodyRead::Kind::data) {
      body_size_ += read.bytes.size();
      turn -= std::min(turn, read.bytes.size());
      if (read.bytes.size() == most) most = kTurnSize;
      session.send_data(wire_, std::move(read.bytes));
    } else {
      upload_ = read.kind == http::BodyRead::Kind::end ? Upload::complete : Upload::awaiting_stream;
      if (upload_ == Upload::complete)
        session.send_end(wire_, passes_trailers_ ? stream_.request_trailers() : http::no_fields());
    }
  }
  shared.send_soon();
  if (has_moved) note_progress();
}

void Http2Attempt::on_half_closed() {
  if (silence_.note_half_closed() && timer_.armed()) note_progress();
}

// The response may never end, so it is the end of the upload that ends the attempt.
void Http2Attempt::detach() {
  if (phase_ != Phase::reading_body) return;
  needs_time_to_read_ = true;
  loop_.arm(delivery_check_, kDeliveryPoll);
}

void Http2Attempt::on_stream_changed() {
  if (has_response_ended()) return on_upload_changed();
  if (wire_.fault() != nullptr) return fail({*wire_.fault()});
  while (http::ResponseHead* head = wire_.response().take_head()) {
    pass_on_head(*head);
    if (phase_ == Phase::over) return;
  }
  for (Slice bytes; !(bytes = wire_.take_data()).empty();) {
    if (has_response_body_) stream_.send_data(std::move(bytes));
    if (phase_ == Phase::over) return;
  }
  if (wire_.response_ended()) return on_response_ended();
  if (wire_.closed()) return on_reset();
  if (phase_ == Phase::reading_body) grant_credit();
  if (phase_ != Phase::over) note_progress();
}

void Http2Attempt::pass_on_head(http::ResponseHead& head) {
  answer_began_ = true;
  if (!head.is_interim()) {
    phase_ = Phase::reading_body;
    acceptance_.cancel();
    silence_.note_head(head);
    has_response_body_ = head.framing.has_body;
    // A gRPC server may finish a call before its client does.
    is_accepted_ = !is_grpc_ && is_success(head.status, other_successes_);
    if (is_accepted_ && wishes_.has_body) connection()->note_accepted_upload();
    if (is_grpc_ && !head.framing.has_body) head.framing.content_length.reset();
  }
  stream_.send_head(head);
}

void Http2Attempt::on_credit() {
  if (phase_ != Phase::reading_body || !awaits_credit_) return;
  grant_credit();
  if (phase_ != Phase::over && !awaits_credit_) note_progress();
}

void Http2Attempt::grant_credit() {
  http2::ClientSession& session = connection()->session();
  const size_t wanted = wire_.closed() ? 0 : session.window_wanted(wire_);
  const size_t credit = wanted > 0 ? stream_.credit(wanted) : 0;
  if (phase_ == Phase::over) return;
  awaits_credit_ = wanted > 0 && credit == 0;
  if (awaits_credit_) session.narrow(wire_);
  if (credit == 0) return;
  session.grant(wire_, std::max(credit, kSmallSize));
  connection()->send_soon();
}

bool Http2Attempt::is_under_way() const {
  if (!wire_.request_sent()) return !wire_.closed();
  return body_size_ > kLargeUpload && !connection()->session().was_reset(wire_) &&
         connection()->bytes_delivered() < wire_.request_end();
}

void Http2Attempt::on_response_ended() {
  if (!owes_body()) return succeed();
  phase_ = Phase::finishing_upload;
  awaits_credit_ = false;
  needs_time_to_read_ |= !wire_.request_sent();
  // A send that has yet to report makes the count err low, so only a second look is believed.
  if (wire_.request_sent()) loop_.arm(delivery_check_, {});
  note_progress();
  observer_.on_answered_early(wire_.response().trailers());
}

void Http2Attempt::on_upload_changed() {
  if (!wire_.request_sent()) return wire_.closed() ? succeed() : void();
  if (phase_ == Phase::finishing_upload && !delivery_check_.armed()) check_delivery();
}

// The connection may close as soon as this attempt ends, so the server first gets the last bytes, and time to
// read them.
void Http2Attempt::check_delivery() {
  if (is_under_way()) {
    needs_time_to_read_ = true;
    const uint64_t before = std::exchange(delivered_, std::max(delivered_, connection()->bytes_delivered()));
    if (wire_.request_sent() && delivered_ > before) note_progress();
    return loop_.arm(delivery_check_, kDeliveryPoll);
  }
  if (!has_response_ended()) {
    if (!std::exchange(needs_time_to_read_, false)) return fail({http::kClientLeft});
    return loop_.arm(delivery_check_, kLeastTimeToRead);
  }
  if (!needs_time_to_read_ || connection()->session().was_reset(wire_)) return succeed();
  phase_ = Phase::awaiting_read;
  loop_.arm(timer_, kLeastTimeToRead);
}

// A refusal is free once, like a stale connection. It is free again from a server that serves some streams on
// each connection and then leaves, as one with a limit on requests does.
void Http2Attempt::on_reset() {
  const Reset reset = wire_.reset();
  if (reset == Reset::refused && !answer_began_) {
    const bool is_free = !wishes_.avoids_idle || connection()->session().left_before(wire_);
    Failure failure{kRefusedStream, Reached::nothing_sent, is_free};
    failure.broke_connection = !connection()->session().goaway_error().empty();
    failure.spares_server = failure.broke_connection && may_have_caused_close();
    return fail(failure);
  }
  if (reset == Reset::needs_http1) return fail({kNeedsHttp1});
  if (reset != Reset::cancelled) {
    return fail({{FaultKind::stream_reset, intern_cause("the server reset the stream", wire_.reset_name())},
                 answer_began_ ? Reached::too_far : Reached::no_answer});
  }
  const bool is_late = deadline_ && loop_.now() + kDeadlineSlack >= *deadline_;
  fail({is_late ? grpc::kDeadlineExceeded : kCancelledStream});
}

void Http2Attempt::on_connection_lost(const Fault& fault, bool is_shared) {
  if (phase_ == Phase::awaiting_read || (has_response_ended() && !is_under_way())) return succeed();
  Failure failure = failure_of_connection(fault);
  failure.spares_server = is_shared || (may_have_caused_close() && fault.kind == FaultKind::backend_closed);
  fail(failure);
}

bool Http2Attempt::may_have_caused_close() const {
  return is_risky_ && wire_.head_sent() && connection()->is_private();
}

Failure Http2Attempt::failure_of_connection(const Fault& fault) const {
  if (phase_ == Phase::awaiting_stream) {
    // A server that greets and then leaves has refused the request, as it could have a moment later.
    const bool has_left = connection()->session().greeted() && fault.kind == FaultKind::backend_closed;
    return {fault, has_left ? Reached::nothing_sent : Reached::no_connection,
            has_left && !wishes_.avoids_idle};
  }
  if (answer_began_ && fault.cause == faults::kClosed.cause) {
    const Fault& cut = phase_ == Phase::finishing_upload ? faults::kUploadInterrupted : faults::kIncomplete;
    return {cut.with_errno(fault.system_code)};
  }
  if (answer_began_ || (wire_.head_sent() && fault.kind != FaultKind::backend_closed)) return {fault};
  return {fault, wire_.head_sent() ? Reached::no_answer : Reached::nothing_sent,
          !waited_for_connection_ && !wishes_.avoids_idle};
}

// Time spent waiting for the stream does not count against the server. A gRPC call has no other limit.
void Http2Attempt::note_progress() {
  if (phase_ == Phase::awaiting_read) return;
  const bool awaits_stream = awaits_credit_ || upload_ == Upload::awaiting_stream;
  awaits_stream && !is_grpc_ ? timer_.cancel() : loop_.arm(timer_, silence_.allowed());
}

void Http2Attempt::on_timeout() {
  if (phase_ == Phase::awaiting_read) return succeed();
  fail({phase_ == Phase::finishing_upload ? faults::kUploadStalled : silence_.fault()});
}

void Http2Attempt::succeed() {
  stop();
  observer_.on_answered(wire_.response().trailers());
}

void Http2Attempt::fail(Failure failure) {
  stop();
  failure.since_sending = loop_.now() - sending_since_.value_or(loop_.now());
  observer_.on_failed(failure);
}

void Http2Attempt::stop() {
  phase_ = Phase::over;
  is_accepted_ = false;
  timer_.cancel();
  acceptance_.cancel();
  delivery_check_.cancel();
  if (connection() == nullptr) return;
  connection()->session().abandon(wire_);
  connection()->detach(*this);
}

}  // namespace proxyd::backend
