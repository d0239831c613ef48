#include "frontend/lingering_connection.h"

#include <algorithm>

namespace proxyd::frontend {
namespace {

constexpr Duration kLingerIdleTimeout = std::chrono::seconds(2);
constexpr Duration kMaxLingerTime = std::chrono::seconds(30);

// The kernel counts a FIN as one byte, and the client may close before it has acknowledged that.
constexpr uint64_t kSizeOfFin = 1;

}  // namespace

LingeringConnection::LingeringConnection(Context& context, AcceptedClient accepted, uint64_t owed_bytes,
                                         Connection& predecessor)
    : context_(context),
      socket_(std::move(accepted.socket)),
      client_info_(std::move(accepted.client_info)),
      permit_(std::move(accepted.permit)),
      owed_bytes_(owed_bytes) {
  socket_->set_handler(*this);
  context_.connections.replace(predecessor, *this);
  await_silence();
  if (!socket_->output().empty()) {
    monitor_.start_waiting(context_.loop.unpaused_now());
    context_.connections.mark_busy(*this);
  }
  socket_->end_output();
  socket_->receive(kBulkSize);
}

void LingeringConnection::close() {
  if (!socket_) return;
  if (!socket_->output().empty()) socket_->reset_on_close();
  socket_.reset();
  timer_.cancel();
  context_.loop.dispose(this);
  context_.connections.remove(*this);
}

bool LingeringConnection::is_evictable() const {
  return !monitor_.waiting() || monitor_.is_lagging(context_.loop.unpaused_now(), *socket_);
}

void LingeringConnection::on_received(Slice /*bytes*/) {
  last_heard_ = context_.loop.now();
  socket_->receive(kBulkSize);
}

void LingeringConnection::on_input_ended() {
  input_ended_ = true;
  check_progress();
}

void LingeringConnection::on_drained() {
  if (monitor_.waiting()) await_silence();
}

void LingeringConnection::on_hangup(bool reset) {
  if (reset) close();
}

void LingeringConnection::check_progress() {
  const uint64_t delivered = socket_->bytes_delivered();
  if (!socket_->output().empty() || delivered + kSizeOfFin < std::min(owed_bytes_, socket_->bytes_sent()))
    return await_delivery(delivered);
  if (input_ended_) return close();
  if (monitor_.waiting()) return await_silence();
  const Instant end = std::min(last_heard_ + idle_timeout(), reads_until_);
  context_.loop.now() >= end ? close() : context_.loop.arm_at(timer_, end);
}

// The kernel raises no event as its send buffer drains, so delivery is polled.
void LingeringConnection::await_delivery(uint64_t delivered) {
  const Instant now = context_.loop.unpaused_now();
  const auto limits = TransferMonitor::Limits::of(context_.clients());
  monitor_.start_waiting(now);
  if (const http::Fault* fault = download_fault(monitor_.check_download(now, delivered, limits))) {
    context_.faults.report(*fault, client_info_.peer, nullptr, context_.loop.now());
    return close();
  }
  if (input_ended_) socket_->watch_hangup();
  context_.connections.mark_busy(*this);
  context_.connections.mark_overdue(*this);
  context_.loop.arm(timer_, std::min(limits.check_interval(), kLingerIdleTimeout));
}

void LingeringConnection::await_silence() {
  last_heard_ = context_.loop.now();
  reads_until_ = last_heard_ + kMaxLingerTime;
  monitor_.stop_waiting(context_.loop.unpaused_now());
  context_.connections.mark_idle(*this);
  context_.loop.arm(timer_, input_ended_ ? Duration() : idle_timeout());
}

Duration LingeringConnection::idle_timeout() const {
  return std::min(kLingerIdleTimeout, context_.idle_grace.value_or(kForever));
}

}  // namespace proxyd::frontend
