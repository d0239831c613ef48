#include "handlers/backend/http1/round_trip.h"

#include <algorithm>

#include "handlers/backend/faults.h"
#include "handlers/backend/server_socket.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;

// How much is read along with a head. The rest of a larger body may be spliced.
constexpr size_t kWithHead = 16 * kKiB;
constexpr int kChecksPerTimeout = 8;
// Many servers drop a request at a FIN. This delay lets a quick server answer a client that only half-closed.
constexpr Duration kQuietBeforeFin = 1s;
constexpr Duration kShortestPoll = 2ms;
constexpr Duration kLongestPoll = 100ms;
// A server that closes this soon after an early answer, having taken no more than the kernels' buffers hold,
// never meant to read the body.
constexpr Duration kTimeToDecline = 500ms;
constexpr uint64_t kMostInKernels = kMiB;
// A server may answer a FIN with a last event, and only then close.
constexpr Duration kTimeForLastEvent = 1s;

// A server that declines an upgrade may have stopped reading HTTP all the same, as Node has. And some servers
// do not expect a body with these methods, and read it as another request.
bool may_confuse_server(const http::RequestHead& request) {
  if (!request.upgrade_offer().empty()) return true;
  const std::string_view method = request.method;
  return request.framing.has_body && (method == "GET" || method == "HEAD" || method == "OPTIONS" ||
                                      method == "TRACE" || method == "DELETE");
}

}  // namespace

RoundTrip::RoundTrip(io::Loop& loop, http::Stream& stream, RoundTripObserver& observer,
                     const RoundTripPlan& plan, io::SocketPtr connection)
    : loop_(loop),
      stream_(stream),
      observer_(observer),
      plan_(plan),
      socket_(std::move(connection)),
      may_have_leftovers_(may_confuse_server(plan.request)),
      has_body_(plan.request.framing.has_body) {}

void RoundTrip::start() {
  if (socket_) {
    socket_->set_handler(*this);
    return send_head();
  }
  socket_ = connect_to(loop_, plan_.address, plan_.tls, *this);
  loop_.arm(timer_, plan_.limits.connect_timeout);
}

void RoundTrip::cancel() {
  stop();
  loop_.dispose(this);
}

void RoundTrip::on_connected(int error) {
  if (error != 0) return fail(connect_fault_of(*socket_, error), Reached::no_connection);
  send_head();
}

void RoundTrip::send_head() {
  observer_.on_about_to_send();
  if (phase_ == Phase::over) return;
  phase_ = Phase::awaiting_head;
  sending_since_ = loop_.now();
  sender_.write_head(plan_);
  socket_->receive(kWithHead);
  send_body();
}

void RoundTrip::on_body_ready() {
  if (phase_ != Phase::over && sender_.resume()) send_body();
}

void RoundTrip::on_drained() { sender_.has_more_to_send() ? send_body() : note_sending(); }

void RoundTrip::send_body() {
  sender_.send_body(stream_);
  if (phase_ != Phase::over) note_sending();
}

void RoundTrip::note_sending() {
  note_progress();
  if (has_body_ && sender_.has_whole_body() && sender_.has_written_all()) observer_.on_body_sent();
}

// The server may have answered before it closed, so until the response ends the receiving side decides.
void RoundTrip::on_send_failed(int error) {
  sender_.note_send_failed();
  has_response_ended() ? on_upload_refused(error) : note_progress();
}

void RoundTrip::on_half_closed() {
  if (fin_ != Fin::none) return;
  fin_ = Fin::owed;
  quiet_since_ = loop_.now();
  if (phase_ != Phase::connecting && phase_ != Phase::awaiting_read && timer_.armed()) arm_timeout();
}

void RoundTrip::on_received(Slice bytes) {
  if (has_response_ended()) return socket_->receive(kSmallSize);
  if (fin_ == Fin::passed) fin_ = Fin::ignored;
  if (input_.empty()) {
    input_ = std::move(bytes);
  } else {
    input_.append(bytes.view());
  }
  while (phase_ == Phase::awaiting_head && parser_.scan(input_.view(), plan_.limits.max_header.bytes))
    read_head();
  answer_began_ = true;
  if (phase_ == Phase::reading_body) return read_body();
  if (phase_ == Phase::over) return;
  input_.shrink_to_fit();
  socket_->receive(kWithHead);
  note_progress();
}

// Other responses on the client's connection may have used up the room that receive_body() saw.
size_t RoundTrip::limit_receive(size_t most) {
  return phase_ == Phase::reading_body ? stream_.credit(most) : most;
}

io::SpliceTarget RoundTrip::offer_splice() {
  if (phase_ != Phase::reading_body || decoder_.spliceable_bytes() == 0) return {};
  return {stream_.splice_target(), decoder_.spliceable_bytes()};
}

void RoundTrip::on_spliced(size_t count, Slice rest) {
  if (fin_ == Fin::passed) fin_ = Fin::ignored;
  decoder_.skip_spliced(count);
  stream_.note_spliced(count);
  input_ = std::move(rest);
  if (phase_ != Phase::over) read_body();
}

void RoundTrip::read_head() {
  InlineArena<2 * kKiB> arena;
  http::ResponseHead head(arena);
  const http1::ResponseParser::Parsed parsed = parser_.parse(input_.view(), request_info_, head);
  if (parsed.fault != nullptr) {
    // On a reused connection, bytes that are not HTTP were left over from the previous response.
    const bool is_leftover = reused_connection_ && !answer_began_ && !input_.view().starts_with("HTTP/");
    return fail(*parsed.fault, is_leftover ? Reached::no_answer : Reached::too_far);
  }
  answer_began_ = true;
  // A multi-step authentication needs to keep its connection, where leftovers could reach only the same
  // client.
  const bool is_authenticating = plan_.limits.is_private && head.status == 401;
  // A server that refuses a request may not have read its body.
  may_have_leftovers_ |= parsed.body_may_follow || (has_body_ && head.status >= 400);
  if (is_authenticating) may_have_leftovers_ = false;
  const bool opens_tunnel = head.opens_tunnel();
  if (!head.is_interim()) note_final_head(head, parsed);
  stream_.send_head(head);
  input_.drop_front(parsed.size);
  if (opens_tunnel && phase_ != Phase::over)
    observer_.on_upgraded({stop(), std::move(input_), sender_.unfinished_body()});
}

void RoundTrip::note_final_head(const http::ResponseHead& head, const http1::ResponseParser::Parsed& parsed) {
  phase_ = Phase::reading_body;
  is_accepted_ = !head.opens_tunnel() && is_success(head.status, plan_.other_successes);
  server_keeps_alive_ = parsed.keep_alive && parsed.delimiter != http1::Delimiter::close;
  is_live_ = head.is_live();
  decoder_.begin(parsed.delimiter, head.framing, plan_.limits.max_header.bytes);
}

void RoundTrip::read_body() {
  while (!input_.empty()) {
    Slice data =
        plan_.limits.joins_chunks ? decoder_.decode_joined(input_) : decoder_.decode(input_, input_.size());
    if (data.empty()) break;
    stream_.send_data(std::move(data));
    if (phase_ == Phase::over) return;
  }
  if (decoder_.malformed()) return fail(faults::kBadChunk, Reached::too_far);
  decoder_.ended() ? on_response_ended() : receive_body();
}

void RoundTrip::on_credit() {
  if (phase_ == Phase::reading_body && awaiting_credit_) receive_body();
}

void RoundTrip::receive_body() {
  const size_t credit = stream_.credit(decoder_.receive_size());
  if (phase_ == Phase::over) return;
  awaiting_credit_ = credit == 0;
  if (credit > 0) socket_->receive(std::max(credit, kSmallSize));
  note_progress();
}

// Time spent waiting for the stream does not count against the server.
void RoundTrip::note_progress() {
  if (phase_ == Phase::awaiting_read) return;
  if (awaiting_credit_ || (sender_.awaits_stream() && !sender_.has_written_all())) return timer_.cancel();
  progress_at_ = quiet_since_ = loop_.now();
  arm_timeout();
}

// A long-lived response gets `stream_timeout`, unless its client may have gone.
Duration RoundTrip::allowed_silence() const {
  return is_live_ && fin_ != Fin::passed ? plan_.limits.stream_timeout : plan_.limits.response_timeout;
}

void RoundTrip::arm_timeout() {
  const Instant now = loop_.now();
  Instant wake = sender_.needs_polling() ? now + allowed_silence() / kChecksPerTimeout
                                         : progress_at_ + allowed_silence();
  if (phase_ == Phase::finishing_upload) {
    if (sender_.has_written_all()) wake = now + std::clamp(now - quiet_since_, kShortestPoll, kLongestPoll);
  } else if (fin_ == Fin::owed && sender_.has_written_all()) {
    wake = std::min(wake, quiet_since_ + kQuietBeforeFin);
  }
  loop_.arm_at(timer_, wake);
}

void RoundTrip::on_timeout() {
  if (phase_ == Phase::awaiting_read) return succeed();
  if (phase_ == Phase::connecting) return fail(faults::kConnectTimeout, Reached::no_connection);
  if (sender_.poll_delivery()) progress_at_ = loop_.now();
  if (phase_ == Phase::finishing_upload) {
    if (!sender_.is_under_way()) return await_reading();
  } else if (fin_ == Fin::owed && sender_.has_written_all() &&
             loop_.now() >= quiet_since_ + kQuietBeforeFin) {
    fin_ = Fin::passed;
    fin_passed_at_ = loop_.now();
    progress_at_ = is_live_ ? loop_.now() : progress_at_;
    socket_->end_output();
  }
  if (loop_.now() < progress_at_ + allowed_silence()) return arm_timeout();
  if (phase_ == Phase::finishing_upload) return fail(faults::kUploadStalled, Reached::too_far);
  if (!is_live_) return fail(faults::kResponseTimeout, Reached::too_far);
  fail(fin_ == Fin::passed ? http::kClientLeft : faults::kStreamTimeout, Reached::too_far);
}

// The server's kernel has the last byte, but Node drops what it has not read once the connection closes.
// Reading the remainder should take no longer than the upload has taken since the response ended.
void RoundTrip::await_reading() {
  phase_ = Phase::awaiting_read;
  loop_.arm(timer_, std::min(std::max(loop_.now() - answered_at_, kLeastTimeToRead), allowed_silence()));
}

void RoundTrip::on_input_ended() {
  if (phase_ == Phase::awaiting_read) return succeed();
  // The server may have closed only its own half. If it has closed both, it will reset.
  if (phase_ == Phase::finishing_upload) return socket_->watch_hangup();
  // A close that answers the client's FIN does not show that a body of no stated length is whole.
  if (phase_ == Phase::reading_body && fin_ != Fin::passed) {
    decoder_.end_input();
    if (decoder_.ended())
      return lacks_close_notify(*socket_) ? fail(faults::kNoCloseNotify, Reached::too_far)
                                          : on_response_ended();
  }
  on_closed(0);
}

void RoundTrip::on_receive_failed(int error) {
  const bool is_end = error == ECONNRESET && plan_.limits.may_end_in_reset && phase_ == Phase::reading_body;
  is_end ? on_input_ended() : on_closed(error);
}

void RoundTrip::on_hangup(bool reset) {
  if (reset) on_upload_refused(ECONNRESET);
}

void RoundTrip::on_closed(int error) {
  if (has_response_ended()) return on_upload_refused(error);
  if (fin_ == Fin::passed || (fin_ == Fin::ignored && loop_.now() < fin_passed_at_ + kTimeForLastEvent))
    return fail(http::kClientLeft, Reached::too_far);
  const http::Fault& closed = answer_began_ ? faults::kIncomplete : faults::kClosed;
  const http::Fault fault = tls_fault_of(*socket_).value_or(closed.with_errno(error));
  if (answer_began_) return fail(fault, Reached::too_far);
  fail(fault, sender_.bytes_sent() > 0 ? Reached::no_answer : Reached::nothing_sent);
}

void RoundTrip::on_response_ended() {
  if (!owes_body()) return succeed();
  phase_ = Phase::finishing_upload;
  answered_at_ = loop_.now();
  sent_when_answered_ = sender_.bytes_sent();
  may_have_leftovers_ = true;
  awaiting_credit_ = false;
  input_ = {};
  socket_->receive(kSmallSize);
  note_progress();
  observer_.on_answered_early(decoder_.trailers());
}

// The server has closed after its answer, with some of the body unread.
void RoundTrip::on_upload_refused(int error) {
  const bool closed_at_once = loop_.now() < answered_at_ + kTimeToDecline &&
                              sender_.bytes_sent() - sent_when_answered_ <= kMostInKernels;
  if (phase_ == Phase::awaiting_read || !server_keeps_alive_ || closed_at_once) return succeed();
  fail(faults::kUploadInterrupted.with_errno(error), Reached::too_far);
}

void RoundTrip::succeed() {
  // Bytes past the response's end would be taken for the answer to another client's request.
  const bool is_clean =
      !may_have_leftovers_ && !decoder_.irregular() && input_.empty() && !socket_->may_have_input();
  // A successful response never gets here with its upload under way. On a private connection, the next step
  // of an authentication may queue behind what is still in the kernel.
  const bool is_sent =
      sender_.has_written_all() && (is_accepted_ || plan_.limits.is_private || !sender_.is_under_way());
  const bool is_open = server_keeps_alive_ && plan_.limits.keep_alive && fin_ < Fin::passed && is_sent;
  // The side that closes first holds a port for a minute, and a stream of 304s would use them all up.
  const bool closes_first = plan_.limits.resets_when_done || (is_open && !is_clean);
  if (closes_first && !has_response_ended() && sender_.is_small_and_delivered()) socket_->reset_on_close();
  io::SocketPtr socket = stop();
  if (!is_open || !is_clean) socket.reset();
  observer_.on_answered(std::move(socket), decoder_.trailers());
}

void RoundTrip::fail(const http::Fault& fault, Reached reached) {
  stop();
  observer_.on_failed(
      {fault, reached, reused_connection_, loop_.now() - sending_since_.value_or(loop_.now())});
}

io::SocketPtr RoundTrip::stop() {
  phase_ = Phase::over;
  timer_.cancel();
  return std::move(socket_);
}

}  // namespace proxyd::backend
