#include "frontend/http1_connection.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "frontend/http1_stream.h"
#include "frontend/http2_connection.h"
#include "frontend/lingering_connection.h"

namespace proxyd::frontend {
namespace {

constexpr http::Fault kHeadCutShort{http::FaultKind::bad_request, "the connection closed in mid-head"};

// About what TCP's initial congestion window lets out before the first acknowledgement.
constexpr size_t kInitialWindow = 12 * kKiB;

}  // namespace

Http1Connection::Http1Connection(Context& context, AcceptedClient accepted)
    : context_(context),
      socket_(std::move(accepted.socket)),
      client_info_(std::move(accepted.client_info)),
      permit_(std::move(accepted.permit)),
      input_(std::move(accepted.input)) {
  socket_->set_handler(*this);
  context_.connections.add(*this);
  accepted.chose_http2 ? switch_to_http2(accepted.head_deadline)
                       : await_request(Phase::unused, accepted.head_deadline);
}

// The preface selects HTTP/2 only in cleartext. Over TLS, only ALPN can.
bool Http1Connection::has_http2_preface() const {
  return socket_->bytes_sent() == 0 && input_.view().starts_with(http2::kPrefaceLine) &&
         !client_info_.is_tls && client_info_.listener->http2;
}

void Http1Connection::switch_to_http2(Instant head_deadline) {
  stop();
  new Http2Connection(
      context_,
      {std::move(socket_), std::move(client_info_), std::move(permit_), std::move(input_), head_deadline},
      *this);
}

const os::IpAddress& Http1Connection::client() const {
  return stream_ != nullptr ? stream_->client() : client_info_.peer;
}

bool Http1Connection::is_evictable() const { return stream_ == nullptr || stream_->is_lagging(); }

bool Http1Connection::is_overdue() const { return stream_ != nullptr && stream_->is_overdue(); }

void Http1Connection::on_drain() {
  if (phase_ != Phase::unused && phase_ != Phase::idle) return;
  const bool is_done = phase_ == Phase::idle && client_info_.listener->is_removed();
  const Duration grace = is_done ? Duration() : context_.idle_grace_for(client_info_);
  context_.loop.arm_at(timer_, std::min(timer_.deadline(), context_.loop.now() + grace));
}

void Http1Connection::close() {
  if (!socket_) return;
  end_stream();
  socket_.reset();
  stop();
  context_.connections.remove(*this);
}

void Http1Connection::evict(const http::Fault& fault) {
  if (stream_ == nullptr || !stream_->evict(fault)) return close();
  end_stream();
  context_.refused.linger(std::move(socket_));
  stop();
  context_.connections.remove(*this);
}

void Http1Connection::record_abort(const http::Fault& fault) {
  if (stream_ != nullptr) stream_->record_abort(fault);
}

void Http1Connection::stop() {
  timer_.cancel();
  next_request_.reset();
  if (large_head_) large_head_->claim.release();
  context_.loop.dispose(this);
}

bool Http1Connection::resize_head_claim(size_t excess) {
  if (excess == 0) {
    large_head_.reset();
    return true;
  }
  if (!large_head_) large_head_ = std::make_unique<LargeHead>(*this);
  return context_.request_memory.heads.resize(large_head_->claim, os::key_of(client()), excess);
}

Evictable::Progress Http1Connection::LargeHead::progress() const {
  if (connection.stream_ != nullptr) return connection.is_evictable() ? Progress::lagging : Progress::normal;
  const Duration age = connection.context_.loop.now() - connection.head_began_;
  return age < ConnectionSet::kTimeToSendRequest ? Progress::unfinished_head : Progress::lagging;
}

void Http1Connection::LargeHead::evict(const http::Fault& fault) {
  ConnectionSet& connections = connection.context_.connections;
  if (connection.stream_ != nullptr) return connections.preempt(connection, fault);
  connections.evict_waiting(connection, "large heads have filled their half of buffers.memory");
}

Duration Http1Connection::idle_timeout() const {
  const config::Clients& clients = context_.clients();
  return clients.idle_timeout_for(clients.trusted_proxies.contains(client_info_.peer));
}

void Http1Connection::await_request(Phase phase, Instant deadline) {
  phase_ = phase;
  report_held_input();
  context_.loop.arm_at(timer_,
                       std::min(deadline, context_.loop.now() + context_.idle_grace_for(client_info_)));
  // Serve one pipelined request per loop turn, so that other clients are not starved.
  if (!input_.empty()) {
    next_request_ = std::make_unique<NextRequest>(Callback::to<&Http1Connection::read_head>(this));
    return context_.loop.defer(*next_request_);
  }
  if (input_ended_) return close_once_delivered();
  socket_->receive(kSmallSize);
}

// A TLS socket may hold part of a record, which cannot be seen from here.
void Http1Connection::report_held_input() {
  if (!client_info_.is_tls) context_.connections.note_held_input(*this, input_.capacity());
}

void Http1Connection::on_received(Slice bytes) {
  if (input_.empty()) {
    input_ = std::move(bytes);
  } else {
    input_.append(bytes.view());
  }
  if (stream_ != nullptr) {
    stream_->on_input();
  } else {
    read_head();
  }
  input_.shrink_to_fit();
}

void Http1Connection::read_head() {
  next_request_.reset();
  if (has_http2_preface()) return switch_to_http2(timer_.deadline());
  if (parser_.scan(input_, context_.clients().max_header.bytes)) {
    open_stream().start(parser_);
    if (peer_sent_fin_ && stream_ != nullptr) stream_->on_half_closed();
    return;
  }
  if (input_ended_) return input_.empty() ? close_once_delivered() : open_stream().refuse(kHeadCutShort);
  if (!input_.empty() && phase_ != Phase::reading_head) {
    // The first head's deadline has been running since the connection opened.
    if (phase_ == Phase::idle || context_.is_draining(client_info_))
      context_.loop.arm(timer_, context_.clients().header_timeout);
    if (phase_ == Phase::idle) context_.connections.mark_idle(*this);
    phase_ = Phase::reading_head;
    head_began_ = context_.loop.now();
  }
  input_.shrink_to_fit();
  report_held_input();
  if (!reserve_head_memory(subtract_or_zero(input_.capacity(), RequestMemory::kFreeForUnfinishedHead)))
    return open_stream().refuse(kNoRoomForHead);
  socket_->receive(kSmallSize);
}

Http1Stream& Http1Connection::open_stream() {
  const Instant began = phase_ == Phase::reading_head ? head_began_ : context_.loop.now();
  phase_ = Phase::serving;
  context_.connections.mark_busy(*this);
  timer_.cancel();
  stream_ = new Http1Stream(*this, began);
  return *stream_;
}

void Http1Connection::watch_client() {
  if (input_.empty() && !input_ended_) return socket_->receive(kSmallSize);
  socket_->watch_hangup();
}

void Http1Connection::on_input_ended() {
  input_ended_ = true;
  if (stream_ == nullptr) {
    peer_sent_fin_ = true;
    return read_head();
  }
  on_hangup(false);
  if (stream_ != nullptr) stream_->on_input();
}

void Http1Connection::on_hangup(bool reset) {
  if (reset && stream_ != nullptr) stream_->on_reset();
  if (reset) return close();
  if (!std::exchange(peer_sent_fin_, true) && stream_ != nullptr) stream_->on_half_closed();
}

void Http1Connection::on_drained() {
  if (stream_ != nullptr) stream_->on_drained();
}

void Http1Connection::on_stream_over(Next next) {
  end_stream();
  large_head_.reset();
  context_.connections.mark_idle(*this);
  if (next == Next::another_request && client_info_.listener->is_removed()) next = Next::linger;
  if (next == Next::another_request) return await_request(Phase::idle, context_.loop.now() + idle_timeout());
  if (next == Next::reset) socket_->reset_on_close();
  // Any input to a closed socket, even a stray CRLF, causes a reset that discards what the kernel has not yet
  // sent.
  const bool safe = next == Next::close && input_.empty() && socket_->bytes_sent() <= kInitialWindow;
  if (next == Next::reset || safe) return close();
  input_ended_ ? close_once_delivered() : linger();
}

void Http1Connection::end_stream() {
  if (stream_ == nullptr) return;
  stream_->finish();
  context_.loop.dispose(std::exchange(stream_, nullptr));
}

// A small response is not worth lingering for, so its delivery is left to the kernel's retransmissions.
void Http1Connection::close_once_delivered() {
  const uint64_t sent = socket_->bytes_sent();
  sent <= kInitialWindow || socket_->bytes_delivered() >= sent ? close() : linger();
}

void Http1Connection::linger() {
  stop();
  const uint64_t owed_bytes = socket_->bytes_sent();
  new LingeringConnection(context_, {std::move(socket_), std::move(client_info_), std::move(permit_), {}, {}},
                          owed_bytes, *this);
}

void Http1Connection::on_timeout() {
  if (phase_ != Phase::reading_head) return close_once_delivered();
  open_stream().refuse(kHeadTimeout);
}

}  // namespace proxyd::frontend
