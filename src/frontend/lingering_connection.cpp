#include "frontend/lingering_connection.h"

#include <algorithm>

namespace proxyd::frontend {
namespace {

constexpr Duration kLingerSilence = std::chrono::seconds(2);
constexpr Duration kLongestLinger = std::chrono::seconds(30);

// The kernel counts a FIN as a byte, and the client's own may cross it.
constexpr uint64_t kSizeOfFin = 1;

}  // namespace

LingeringConnection::LingeringConnection(Context& context, AcceptedClient accepted, uint64_t owed_bytes,
                                         Connection& predecessor)
    : context_(context),
      socket_(std::move(accepted.socket)),
      link_(std::move(accepted.link)),
      permit_(std::move(accepted.permit)),
      owed_bytes_(owed_bytes) {
  socket_->set_handler(*this);
  context_.connections.replace(predecessor, *this);
  await_silence();
  if (!socket_->output().empty()) {
    pace_.start_waiting(context_.loop.unpaused_now());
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

bool LingeringConnection::may_give_way() const {
  return !pace_.waiting() || pace_.is_lagging(context_.loop.unpaused_now(), *socket_);
}

void LingeringConnection::on_received(Slice /*bytes*/) {
  last_heard_ = context_.loop.now();
  socket_->receive(kBulkSize);
}

void LingeringConnection::on_input_ended() {
  input_ended_ = true;
  review();
}

void LingeringConnection::on_drained() {
  if (pace_.waiting()) await_silence();
}

void LingeringConnection::on_hangup(bool reset) {
  if (reset) close();
}

void LingeringConnection::review() {
  const uint64_t delivered = socket_->bytes_delivered();
  if (!socket_->output().empty() || delivered + kSizeOfFin < std::min(owed_bytes_, socket_->bytes_sent()))
    return await_delivery(delivered);
  if (input_ended_) return close();
  if (pace_.waiting()) return await_silence();
  const Instant end = std::min(last_heard_ + longest_silence(), reads_until_);
  context_.loop.now() >= end ? close() : context_.loop.arm_at(timer_, end);
}

// The kernel says nothing as its buffer drains, so this looks from time to time.
void LingeringConnection::await_delivery(uint64_t delivered) {
  const Instant now = context_.loop.unpaused_now();
  const auto demands = TransferMonitor::Limits::of(context_.clients());
  pace_.start_waiting(now);
  if (const http::Fault* fault = download_fault(pace_.judge_download(now, delivered, demands))) {
    context_.faults.report(*fault, link_.peer, nullptr, context_.loop.now());
    return close();
  }
  if (input_ended_) socket_->watch_hangup();
  context_.connections.mark_busy(*this);
  context_.connections.mark_overdue(*this);
  context_.loop.arm(timer_, std::min(demands.check_interval(), kLingerSilence));
}

void LingeringConnection::await_silence() {
  last_heard_ = context_.loop.now();
  reads_until_ = last_heard_ + kLongestLinger;
  pace_.stop_waiting(context_.loop.unpaused_now());
  context_.connections.mark_idle(*this);
  context_.loop.arm(timer_, input_ended_ ? Duration() : longest_silence());
}

Duration LingeringConnection::longest_silence() const {
  return std::min(kLingerSilence, context_.idle_grace.value_or(kForever));
}

}  // namespace proxyd::frontend
