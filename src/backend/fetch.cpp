#include "backend/fetch.h"

#include <algorithm>

#include "backend/faults.h"
#include "backend/transport.h"
#include "http1/writer.h"
#include "tls/client.h"

namespace proxyd::backend {
namespace {

// Less than this leaves the kernel at once.
constexpr size_t kLargeUpload = 64 * kKiB;
// What is read with a head. The rest of a larger body may go by a shortcut.
constexpr size_t kWithHead = 16 * kKiB;
constexpr int kChecksPerTimeout = 8;

}  // namespace

Fetch::Fetch(io::Loop& loop, http::Stream& stream, AttemptObserver& observer, const AttemptPlan& plan,
             io::SocketPtr connection)
    : loop_(loop), stream_(stream), observer_(observer), plan_(plan), socket_(std::move(connection)) {}

void Fetch::start() {
  if (socket_) {
    socket_->set_handler(*this);
    return send_head();
  }
  socket_ = plan_.tls != nullptr ? plan_.tls->connect(loop_, plan_.address, *this)
                                 : loop_.connect(plan_.address, *this);
  loop_.arm(timer_, plan_.limits.connect_timeout);
}

void Fetch::cancel() {
  stop();
  loop_.dispose(this);
}

void Fetch::on_connected(int error) {
  if (error != 0)
    return fail(tls_fault_of(*socket_).value_or(faults::connect_failure(error)), Reached::no_connection);
  send_head();
}

void Fetch::send_head() {
  observer_.on_about_to_send();
  if (phase_ == Phase::over) return;
  phase_ = Phase::awaiting_head;
  sent_before_ = socket_->bytes_sent();
  http1::write_request_head(socket_->output(), plan_.request, plan_.default_authority,
                            plan_.limits.keep_alive);
  if (!plan_.request.framing.has_body) upload_ = Upload::complete;
  socket_->receive(kWithHead);
  send_body();
}

void Fetch::on_body_ready() {
  if (phase_ != Phase::over && upload_ == Upload::awaiting_body) {
    upload_ = Upload::sending;
    send_body();
  }
}

void Fetch::on_drained() {
  if (upload_ == Upload::sending) return send_body();
  note_progress();
}

// One bulk at a time: on_drained() asks for the next.
void Fetch::send_body() {
  const http1::Delimiter delimiter = http1::delimiter_of(plan_.request);
  const size_t wanted =
      std::min<uint64_t>(plan_.request.framing.content_length.value_or(kBulkSize) + 1, kBulkSize);
  for (size_t room = upload_ == Upload::sending ? socket_->send_room(wanted) : 0; room > 0;) {
    http::BodyRead read = stream_.read_body(room);
    if (phase_ == Phase::over) return;
    if (read.kind != http::BodyRead::Kind::data) {
      upload_ = read.kind == http::BodyRead::Kind::end ? Upload::complete : Upload::awaiting_body;
      if (upload_ == Upload::complete)
        http1::write_end(socket_->output(), stream_.request_trailers(), delimiter);
      break;
    }
    room -= read.bytes.size();
    if (body_unsent_) *body_unsent_ -= read.bytes.size();
    http1::write_data(socket_->output(), std::move(read.bytes), delimiter);
  }
  if (!socket_->output().empty()) socket_->flush();
  note_progress();
}

// The server may have answered before it closed, so the receiving side decides what happened.
void Fetch::on_send_failed(int /*error*/) {
  upload_ = Upload::cut_short;
  note_progress();
}

void Fetch::on_received(Slice bytes) {
  answer_began_ = true;
  if (input_.empty()) {
    input_ = std::move(bytes);
  } else {
    input_.append(bytes.view());
  }
  while (phase_ == Phase::awaiting_head && parser_.scan(input_.view(), plan_.limits.max_header.bytes))
    read_head();
  if (phase_ == Phase::reading_body) return read_body();
  if (phase_ == Phase::over) return;
  input_.shrink_to_fit();
  socket_->receive(kWithHead);
  note_progress();
}

io::Shortcut Fetch::offer_shortcut() {
  if (phase_ != Phase::reading_body || decoder_.bare_bytes() == 0) return {};
  return {stream_.bare_socket(), decoder_.bare_bytes()};
}

void Fetch::on_shortcut_taken(size_t count, Slice rest) {
  decoder_.skip_bare(count);
  stream_.note_sent_bare(count);
  input_ = std::move(rest);
  if (phase_ != Phase::over) read_body();
}

void Fetch::read_head() {
  InlineArena<2 * kKiB> arena;
  http::ResponseHead head(arena);
  const http1::ResponseParser::Parsed parsed = parser_.parse(input_.view(), asked_, head);
  if (parsed.fault != nullptr) return fail(*parsed.fault, Reached::too_far);
  const bool opens_tunnel = head.opens_tunnel();
  if (!head.is_interim()) {
    phase_ = Phase::reading_body;
    keep_alive_ = parsed.keep_alive && parsed.delimiter != http1::Delimiter::close && plan_.limits.keep_alive;
    event_stream_ = head.is_event_stream();
    decoder_.begin(parsed.delimiter, head.framing, plan_.limits.max_header.bytes);
  }
  stream_.send_head(head);
  input_.drop_front(parsed.size);
  if (opens_tunnel && phase_ != Phase::over) observer_.on_upgraded(stop(), std::move(input_));
}

void Fetch::read_body() {
  while (!input_.empty()) {
    Slice data = decoder_.decode(input_, input_.size());
    if (data.empty()) break;
    stream_.send_data(std::move(data));
    if (phase_ == Phase::over) return;
  }
  if (decoder_.malformed()) return fail(faults::kBadChunk, Reached::too_far);
  if (decoder_.ended()) return succeed();
  receive_body();
}

void Fetch::on_credit() {
  if (phase_ == Phase::reading_body && awaiting_credit_) receive_body();
}

void Fetch::receive_body() {
  const size_t credit = stream_.credit(decoder_.receive_size());
  if (phase_ == Phase::over) return;
  awaiting_credit_ = credit == 0;
  if (credit > 0) socket_->receive(std::max(credit, kSmallSize));
  note_progress();
}

// Time spent waiting on the stream is not the server's.
void Fetch::note_progress() {
  if (awaiting_credit_ || (upload_ == Upload::awaiting_body && socket_->output().empty()))
    return timer_.cancel();
  progress_at_ = loop_.now();
  arm_timeout();
}

Duration Fetch::patience() const {
  return event_stream_ ? plan_.limits.stream_timeout : plan_.limits.response_timeout;
}

// The kernel holds megabytes of an upload, and says nothing as the server takes them. So that has to be
// polled.
void Fetch::arm_timeout() {
  const bool polling = socket_->bytes_sent() > std::max(delivered_, sent_before_ + kLargeUpload);
  loop_.arm_at(timer_, polling ? loop_.now() + patience() / kChecksPerTimeout : progress_at_ + patience());
}

void Fetch::on_timeout() {
  if (phase_ == Phase::connecting) return fail(faults::kConnectTimeout, Reached::no_connection);
  const uint64_t delivered = socket_->bytes_delivered();
  if (delivered > std::max(delivered_, sent_before_ + kLargeUpload)) progress_at_ = loop_.now();
  delivered_ = std::max(delivered_, delivered);
  if (loop_.now() < progress_at_ + patience()) return arm_timeout();
  fail(event_stream_ ? faults::kStreamTimeout : faults::kResponseTimeout, Reached::too_far);
}

void Fetch::on_input_ended() {
  if (phase_ == Phase::reading_body) {
    decoder_.end_input();
    if (decoder_.ended())
      return lacks_close_notify(*socket_) ? fail(faults::kNoCloseNotify, Reached::too_far) : succeed();
  }
  on_closed(0);
}

void Fetch::on_receive_failed(int error) { on_closed(error); }

void Fetch::on_closed(int error) {
  const http::Fault& closed = answer_began_ ? faults::kIncomplete : faults::kClosed;
  const http::Fault fault = tls_fault_of(*socket_).value_or(closed.with_errno(error));
  if (answer_began_) return fail(fault, Reached::too_far);
  const bool sent = socket_->bytes_sent() != sent_before_;
  fail(fault, sent ? Reached::no_answer : Reached::nothing_sent);
}

void Fetch::succeed() {
  io::SocketPtr socket = stop();
  // Bytes past the response's end would be taken for the answer to another client's request.
  const bool has_excess = !input_.empty() || socket->may_have_input();
  // A server that has the last byte may answer before the stream has said that it was the last.
  const bool sent_all = upload_ == Upload::complete || (upload_ != Upload::cut_short && body_unsent_ == 0U);
  if (!keep_alive_ || !sent_all || !socket->output().empty() || has_excess) socket.reset();
  observer_.on_answered(std::move(socket), decoder_.trailers());
}

void Fetch::fail(const http::Fault& fault, Reached reached) {
  stop();
  observer_.on_failed({fault, reached, reused_connection_});
}

io::SocketPtr Fetch::stop() {
  phase_ = Phase::over;
  timer_.cancel();
  return std::move(socket_);
}

}  // namespace proxyd::backend
