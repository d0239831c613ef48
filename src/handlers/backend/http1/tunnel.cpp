#include "handlers/backend/http1/tunnel.h"

#include <algorithm>

#include "handlers/backend/faults.h"
#include "protocol/http1/writer.h"

namespace proxyd::backend {

Tunnel::Tunnel(io::Loop& loop, http::Stream& stream, Upgraded upgraded, Duration idle_timeout)
    : loop_(loop),
      stream_(stream),
      socket_(std::move(upgraded.socket)),
      early_(std::move(upgraded.early)),
      unfinished_body_(upgraded.unfinished_body),
      idle_timeout_(idle_timeout) {
  socket_->set_handler(*this);
}

void Tunnel::start() {
  on_received(std::move(early_));
  on_body_ready();
}

void Tunnel::cancel() {
  socket_.reset();
  idle_.cancel();
  loop_.dispose(this);
}

// Reads only when the output is empty, so that everything has been sent by the time the end is seen.
void Tunnel::on_body_ready() {
  if (!socket_ || !sending_ || !socket_->output().empty()) return;
  if (unfinished_body_) return send_body();
  http::BodyRead read = stream_.read_tunnel(socket_->send_room(kBulkSize));
  if (!socket_ || read.kind == http::BodyRead::Kind::wait) return;
  loop_.arm(idle_, idle_timeout_);
  if (read.kind == http::BodyRead::Kind::end) {
    sending_ = false;
    return socket_->end_output();
  }
  socket_->output().append(std::move(read.bytes));
  socket_->flush();
}

void Tunnel::send_body() {
  http::BodyRead read = stream_.read_body(socket_->send_room(kBulkSize));
  if (!socket_ || read.kind == http::BodyRead::Kind::wait) return;
  loop_.arm(idle_, idle_timeout_);
  if (read.kind == http::BodyRead::Kind::end) {
    http1::write_end(socket_->output(), stream_.request_trailers(), *unfinished_body_);
    unfinished_body_.reset();
  } else {
    http1::write_data(socket_->output(), std::move(read.bytes), *unfinished_body_);
  }
  socket_->output().empty() ? on_body_ready() : socket_->flush();
}

void Tunnel::on_credit() {
  if (!socket_ || !receiving_) return;
  const size_t credit = stream_.credit(kBulkSize);
  if (socket_ && credit > 0) socket_->receive(std::max(credit, kSmallSize));
}

void Tunnel::on_received(Slice bytes) {
  loop_.arm(idle_, idle_timeout_);
  if (!bytes.empty()) stream_.send_data(std::move(bytes));
  on_credit();
}

void Tunnel::on_input_ended() {
  if (send_failed_) return stream_.abort(faults::kTunnelBroken);
  receiving_ = false;
  stream_.send_end(http::no_fields());
}

void Tunnel::on_receive_failed(int error) { stream_.abort(faults::kTunnelBroken.with_errno(error)); }

// What the server sent before it closed is still relayed.
void Tunnel::on_send_failed(int error) {
  sending_ = false;
  send_failed_ = true;
  if (!receiving_) stream_.abort(faults::kTunnelBroken.with_errno(error));
}

void Tunnel::on_idle() { stream_.abort(faults::kStreamTimeout); }

}  // namespace proxyd::backend
