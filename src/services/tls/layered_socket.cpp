#include "services/tls/layered_socket.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "core/base/arithmetic.h"

namespace proxyd::tls {
namespace {

using State = Engine::State;

// The transport sends output of this size immediately, so it is encrypted immediately, while it is in the CPU
// cache.
constexpr size_t kLargeOutput = 32 * kKiB;

}  // namespace

LayeredSocket::LayeredSocket(io::Loop& loop, io::SocketPtr transport, SslPtr ssl, io::SocketHandler& handler)
    : loop_(loop),
      transport_(std::move(transport)),
      engine_(std::move(ssl), wire()),
      connecting_(engine_.state() == State::handshaking) {
  handler_ = &handler;
  transport_->set_handler(*this);
}

void LayeredSocket::start_as_server(HandshakeQueue& queue, ClientKey client, int descriptor, Slice input) {
  queue_ = &queue;
  step_.emplace(serve_.callback(), client);
  descriptor_ = descriptor;
  input.empty() ? transport_->receive(kSmallSize) : on_received(std::move(input));
}

void LayeredSocket::receive(size_t max_size) {
  wanted_input_ = static_cast<uint32_t>(std::clamp(max_size, kSmallSize, kBulkSize));
  if (connecting_) return;
  engine_.has_input() || input_is_over() ? serve_soon() : transport_->receive(wanted_input_);
}

bool LayeredSocket::may_have_input() const {
  return engine_.has_input() || input_is_over() || transport_->may_have_input();
}

void LayeredSocket::watch_hangup() {
  if (watching_hangup_) return;
  watching_hangup_ = true;
  transport_->watch_hangup();
  if (!connecting_ && (peer_ended_ || peer_reset_)) serve_soon();
}

void LayeredSocket::flush() {
  // Small output waits, so that a head and its body share a record.
  if (output_.size() >= kLargeOutput && may_encrypt()) encrypt_batch();
  flush_soon();
}

void LayeredSocket::flush_soon() {
  drain_pending_ = true;
  if (!connecting_ && encrypted_ == 0) serve_soon();
}

size_t LayeredSocket::send_room(size_t wanted) {
  const size_t assured = subtract_or_zero(kSmallSize, output_.size());
  if (wanted <= assured) return wanted;
  const size_t unencrypted = output_.size() - encrypted_;
  const size_t asked = std::min(wanted, kGiB) + unencrypted;
  const size_t granted = connecting_ ? 0 : transport_->send_room(asked + Engine::overhead_for(asked));
  const size_t spare =
      subtract_or_zero(granted, unencrypted + Engine::overhead_for(std::min(granted, asked)));
  const size_t room = std::min(wanted, std::max(assured, spare));
  // The caller now waits for on_drained(), whether or not it has flushed.
  if (room == 0) flush_soon();
  return room;
}

void LayeredSocket::end_output() {
  end_pending_ = true;
  if (!connecting_) serve_soon();
}

void LayeredSocket::reset_on_close() {
  descriptor_ = -1;
  transport_->reset_on_close();
}

uint64_t LayeredSocket::bytes_delivered() const {
  return connecting_ ? 0 : subtract_or_zero(transport_->bytes_delivered(), handshake_bytes_);
}

Detached LayeredSocket::detach_session() {
  const bool idle = !connecting_ && !engine_.has_input() && !input_is_over() && send_error_ == 0 &&
                    !output_ended_ && output_.empty() && wire().empty();
  os::Fd fd = idle ? transport_->detach() : os::Fd();
  if (!fd) return {};
  clear_handler();
  return {std::move(fd), engine_.release()};
}

io::SocketPtr LayeredSocket::unwrap() {
  clear_handler();
  return std::move(transport_);
}

void LayeredSocket::close() {
  send_final_close_notify();
  clear_handler();
  engine_.release();
  transport_.reset();
  loop_.dispose(this);
}

void LayeredSocket::clear_handler() {
  handler_ = nullptr;
  descriptor_ = -1;
  serve_.cancel();
  step_.reset();
  output_.clear();
}

// If the kernel has no room for close_notify, the peer sees a truncation, which is the safe failure.
void LayeredSocket::send_final_close_notify() {
  if (descriptor_ < 0 || !may_encrypt() || peer_reset_ || !output_.empty() || !wire().empty()) return;
  engine_.write_close_notify();
  if (!wire().empty())
    ::send(descriptor_, wire().front().data(), wire().front().size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void LayeredSocket::on_connected(int error) {
  receive_error_ = error;
  if (error == 0) engine_.do_handshake();
  send_records(0);
  serve_now();
}

void LayeredSocket::on_received(Slice bytes) {
  engine_.feed(std::move(bytes));
  serve_now();
}

void LayeredSocket::on_input_ended() {
  transport_ended_ = peer_ended_ = true;
  serve_now();
}

void LayeredSocket::on_receive_failed(int error) {
  if (receive_error_ == 0) receive_error_ = error;
  peer_reset_ = true;
  serve_now();
}

void LayeredSocket::on_drained() {
  drop_sent();
  if (!connecting_ || receive_error_ != 0) serve_now();
}

void LayeredSocket::on_send_failed(int error) {
  if (send_error_ == 0) send_error_ = error;
  if (!connecting_ || receive_error_ != 0) serve_now();
}

void LayeredSocket::on_hangup(bool reset) {
  if (reset) {
    peer_reset_ = true;
  } else {
    peer_ended_ = true;
  }
  if (!connecting_) serve_hangups();
}

void LayeredSocket::serve_soon() {
  if (!closed()) queue_ != nullptr ? queue_->add(*step_) : loop_.defer(serve_);
}

void LayeredSocket::serve_now() { queue_ != nullptr ? serve_soon() : serve(); }

void LayeredSocket::serve() {
  serve_.cancel();
  if (connecting_) serve_handshake();
  if (connecting_) return;
  // Output is served first, so that what the handler writes in response to input is batched with the rest of
  // this loop iteration's output.
  if (!closed()) serve_output();
  if (!closed() && wanted_input_ != 0) serve_input();
  serve_hangups();
}

void LayeredSocket::serve_handshake() {
  if (engine_.state() == State::handshaking && engine_.has_input()) {
    const size_t queued = wire().size();
    engine_.do_handshake();
    send_records(queued);
  }
  if (engine_.state() == State::handshaking && receive_error_ == 0) {
    if (engine_.has_input()) return serve_soon();
    if (!transport_ended_) return transport_->receive(kSmallSize);
    engine_.fail({Failure::Kind::closed, "the peer closed the connection"});
    note_failure();
  }
  // The handler will close the socket on failure, so wait until the alert is sent.
  if (engine_.state() == State::failed && !wire().empty()) return;
  if (send_error_ == 0) send_error_ = receive_error_;
  connecting_ = false;
  queue_ = nullptr;
  step_.reset();
  handler_->on_connected(receive_error_);
}

void LayeredSocket::serve_input() {
  if (engine_.has_input()) {
    const size_t queued = wire().size();
    Slice bytes = engine_.read(wanted_input_);
    send_records(queued);
    if (ended_cleanly()) peer_ended_ = true;
    if (!bytes.empty()) {
      wanted_input_ = 0;
      return handler_->on_received(std::move(bytes));
    }
  }
  if (engine_.has_input() || !input_is_over()) return receive(wanted_input_);
  wanted_input_ = 0;
  receive_error_ != 0 ? handler_->on_receive_failed(receive_error_) : handler_->on_input_ended();
}

void LayeredSocket::serve_output() {
  if (!drain_pending_ && !end_pending_) return;
  if (!output_.empty() && may_encrypt()) encrypt_batch();
  if (!output_.empty() && output_ended_ && send_error_ == 0) send_error_ = EPIPE;
  if (send_error_ != 0) {
    const bool owed = drain_pending_ || !output_.empty();
    drain_pending_ = end_pending_ = false;
    output_.clear();
    encrypted_ = 0;
    if (owed) handler_->on_send_failed(send_error_);
    return;
  }
  if (!output_.empty()) return;
  if (end_pending_ && !output_ended_) {
    output_ended_ = true;
    const size_t queued = wire().size();
    engine_.write_close_notify();
    send_records(queued);
    transport_->end_output();
  }
  // If close_notify is still queued, the transport's on_drained() runs this function again.
  if (drain_pending_ && wire().empty()) {
    drain_pending_ = false;
    handler_->on_drained();
  }
}

void LayeredSocket::serve_hangups() {
  if (!watching_hangup_) return;
  if (!closed() && peer_ended_ && !reported_end_) {
    reported_end_ = true;
    handler_->on_hangup(false);
  }
  if (!closed() && peer_reset_ && !reported_reset_) {
    reported_reset_ = true;
    handler_->on_hangup(true);
  }
}

void LayeredSocket::encrypt_batch() {
  const size_t queued = wire().size();
  drain_pending_ = true;
  encrypted_ = static_cast<uint32_t>(engine_.write(output_));
  send_records(queued);
  if (wire().empty()) drop_sent();
}

void LayeredSocket::drop_sent() { output_.drop_front(std::exchange(encrypted_, 0)); }

// Must follow every engine call, to flush the records that the call produced.
void LayeredSocket::send_records(size_t queued_before) {
  if (engine_.state() == State::failed) note_failure();
  const size_t added = wire().size() - queued_before;
  if (added == 0) return;
  if (connecting_) {
    handshake_bytes_ += static_cast<uint32_t>(added);
  } else {
    bytes_sent_ += added;
  }
  transport_->flush();
}

void LayeredSocket::note_failure() {
  receive_error_ = send_error_ = EPROTO;
  peer_reset_ = true;
  if (!connecting_) serve_soon();
}

}  // namespace proxyd::tls
