#include "frontend/http2_connection.h"

#include <algorithm>

#include "frontend/lingering_connection.h"

namespace proxyd::frontend {
namespace {

using namespace std::chrono_literals;

// The longest wait at each step of a drain: for a new connection's first request, and for the pings' answers.
constexpr Duration kDrainStep = 1s;
constexpr Duration kMemoryCheckInterval = 50ms;
constexpr Duration kQuietBeforeHibernation = 1s;

}  // namespace

Http2Connection::Http2Connection(Context& context, AcceptedClient accepted, Connection& predecessor)
    : context_(context),
      socket_(std::move(accepted.socket)),
      client_info_(std::move(accepted.client_info)),
      permit_(std::move(accepted.permit)),
      session_(*this, context.clients().max_header.bytes),
      sender_(context, *socket_, session_, Callback::to<&Http2Connection::on_too_slow>(this)) {
  socket_->set_handler(*this);
  context_.connections.replace(predecessor, *this);
  context_.loop.arm_at(timer_, accepted.head_deadline);
  if (!accepted.input.empty()) session_.receive(accepted.input.view(), context_.loop.now());
  if (context_.is_draining(client_info_)) on_drain();
  send_soon();
}

void Http2Connection::close() {
  if (!socket_) return;
  stop();
  socket_.reset();
  context_.connections.remove(*this);
}

void Http2Connection::evict(const http::Fault& fault) {
  for (Http2Stream& stream : streams_) stream.drop(fault);
  close();
}

void Http2Connection::for_each_client(const std::function<void(const os::IpAddress&)>& visit) const {
  if (streams_.empty()) visit(client_info_.peer);
  for (const Http2Stream& stream : streams_) visit(stream.client());
}

// Evicts the client's oldest stream, which is the most likely to hold what other requests are waiting for.
void Http2Connection::evict_request(ClientKey client, const http::Fault& fault) {
  if (streams_.empty()) return close();
  for (Http2Stream& stream : streams_) {
    if (os::key_of(stream.client()) == client) return stream.evict(fault);
  }
}

void Http2Connection::record_abort(const http::Fault& fault) {
  for (Http2Stream& stream : streams_) stream.record_abort(fault);
}

void Http2Connection::linger() {
  stop();
  const uint64_t owed_bytes = phase_ == Phase::busy ? LingeringConnection::kEverything : sent_when_idle_;
  new LingeringConnection(context_, {std::move(socket_), std::move(client_info_), std::move(permit_), {}, {}},
                          owed_bytes, *this);
}

void Http2Connection::stop() {
  finish_all_streams();
  sender_.stop();
  for (Timer* timer : {&timer_, &head_timer_, &drain_timer_, &hibernation_, &memory_check_}) timer->cancel();
  process_pending_.cancel();
  context_.loop.dispose(this);
}

bool Http2Connection::is_evictable() const {
  if (phase_ != Phase::busy || sender_.is_lagging()) return true;
  for (const Http2Stream& stream : streams_) {
    if (!stream.is_lagging()) return false;
  }
  return !streams_.empty();
}

bool Http2Connection::is_overdue() const {
  if (sender_.is_overdue()) return true;
  for (const Http2Stream& stream : streams_) {
    if (!stream.is_overdue()) return false;
  }
  return !streams_.empty();
}

void Http2Connection::on_received(Slice bytes) {
  session_.receive(bytes.view(), context_.loop.now());
  // gRPC clients reset streams in their normal work. Asked to move to a new connection, they lose no call.
  if (carries_grpc_ && session_.fault() == nullptr && session_.is_short_of_resets()) on_drain();
  process_pending();
}

void Http2Connection::on_drained() {
  sender_.on_drained();
  process_pending();
}

void Http2Connection::on_hangup(bool reset) {
  if (reset || !reading_) on_client_gone();
}

void Http2Connection::on_client_gone() {
  for (Http2Stream& stream : streams_) stream.on_reset();
  close();
}

http2::Stream& Http2Connection::open_stream() {
  auto* stream = new Http2Stream(*this, /*is_extra=*/!streams_.empty());
  streams_.push_back(*stream);
  return stream->wire();
}

void Http2Connection::note_change(Http2Stream& stream) {
  if (!stream.ListNode<ChangedTag>::linked()) changed_.push_back(stream);
  send_soon();
}

void Http2Connection::note_request() {
  if (std::exchange(phase_, Phase::busy) == Phase::busy) return;
  timer_.cancel();
  context_.connections.mark_busy(*this);
}

// Write first, because the session closes streams that have protocol errors only as it writes.
void Http2Connection::process_pending() {
  sender_.write();
  if (session_.take_window_update()) sender_.distribute_credit();
  if (drain_ == Drain::pending && session_.has_had_request()) advance_drain();
  do {
    process_changed_streams();
    sender_.write();
  } while (!changed_.empty());
  process_pending_.cancel();
  if (session_.fault() != nullptr) {
    report_fault(*session_.fault());
    record_abort(*session_.fault());
  }
  if (session_.is_over()) return linger();
  update_timers();
  update_reading();
}

void Http2Connection::process_changed_streams() {
  while (Http2Stream* stream = changed_.pop_front()) {
    if (session_.fault() == nullptr && !stream->process_changes()) finish_stream(*stream);
  }
}

void Http2Connection::finish_stream(Http2Stream& stream) {
  stream.finish();
  context_.loop.dispose(&stream);
}

void Http2Connection::finish_all_streams() {
  while (!streams_.empty()) finish_stream(*streams_.front());
}

void Http2Connection::report_fault(const http::Fault& fault) {
  context_.faults.report(fault, client_info_.peer, nullptr, context_.loop.now());
}

void Http2Connection::update_timers() {
  const uint32_t head = session_.unfinished_head();
  if (std::exchange(timed_head_, head) != head)
    head != 0 ? context_.loop.arm(head_timer_, context_.clients().header_timeout) : head_timer_.cancel();
  // Only the newest stream can lack a head.
  const bool has_no_request = streams_.empty() || !streams_.front()->wire().request().has_head();
  if (phase_ == Phase::preface ? session_.greeted()
                               : phase_ == Phase::busy && has_no_request && sender_.is_drained()) {
    become_idle();
  }
  phase_ == Phase::busy ? hibernation_.cancel() : context_.loop.arm(hibernation_, kQuietBeforeHibernation);
}

void Http2Connection::become_idle() {
  const config::Clients& clients = context_.clients();
  phase_ = Phase::idle;
  sent_when_idle_ = socket_->bytes_sent();
  context_.connections.mark_idle(*this);
  context_.loop.arm(timer_, clients.idle_timeout_for(clients.trusted_proxies.contains(client_info_.peer)));
}

// A flow-control window cannot be taken back. So when memory is nearly gone and request bodies are unread,
// stop reading from the socket.
void Http2Connection::update_reading() {
  const spool::MemoryBudget& memory = context_.spools.memory();
  const bool lacks_memory = session_.unread() > 0 && memory.is_nearly_gone();
  if (reading_) last_reading_ = context_.loop.now();
  reading_ = !lacks_memory && !sender_.has_frame_backlog();
  if (lacks_memory) {
    socket_->watch_hangup();
    context_.loop.arm(memory_check_, kMemoryCheckInterval);
    for (Http2Stream& stream : streams_) stream.offer_body();
  }
  if (!reading_) return;
  const bool in_bulk = session_.body_bytes_received() > kSmallSize && socket_->may_have_input();
  socket_->receive(in_bulk ? memory.piece_size() : kSmallSize);
}

bool Http2Connection::are_timeouts_suspended() const {
  return !reading_ && context_.loop.now() < last_reading_ + context_.clients().io_timeout;
}

// A client that gets GOAWAY before its first request may report that request as failed, so GOAWAY waits.
void Http2Connection::on_drain() {
  if (drain_ != Drain::none) return;
  drain_ = Drain::pending;
  context_.loop.arm(drain_timer_, std::min(kDrainStep, context_.idle_grace_for(client_info_)));
  send_soon();
}

void Http2Connection::advance_drain() {
  const bool is_urgent = client_info_.listener->is_removed();
  if (drain_ == Drain::pending && !is_urgent) {
    drain_ = Drain::announced;
    session_.announce_shutdown();
  } else if (is_urgent || sender_.is_drained()) {
    drain_ = Drain::final;
    session_.refuse_new_streams();
  }
  if (drain_ != Drain::final) context_.loop.arm(drain_timer_, kDrainStep);
  send_soon();
}

void Http2Connection::on_timeout() {
  if (phase_ == Phase::preface) return on_head_timeout();
  session_.refuse_new_streams();
  process_pending();
}

// No other frame may come inside a header block, so the whole connection is stuck.
void Http2Connection::on_head_timeout() {
  if (are_timeouts_suspended()) return context_.loop.arm(head_timer_, context_.clients().header_timeout);
  Http2Stream* newest = streams_.back();
  if (newest != nullptr && !newest->wire().request().has_head()) {
    newest->drop(kHeadTimeout);
  } else {
    report_fault(kHeadTimeout);
  }
  session_.terminate(http2::ErrorCode::none);
  process_pending();
}

void Http2Connection::on_too_slow() {
  if (sender_.fault() == nullptr) {
    for (Http2Stream& stream : streams_) stream.check_overdue();
    return context_.connections.mark_overdue(*this);
  }
  if (streams_.empty()) report_fault(*sender_.fault());
  socket_->reset_on_close();
  evict(*sender_.fault());
}

}  // namespace proxyd::frontend
