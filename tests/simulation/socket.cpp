#include "simulation/socket.h"

#include <algorithm>
#include <cerrno>

namespace proxyd::sim {
namespace {

constexpr size_t kLargeTransfer = 32 * kKiB;

}  // namespace

Socket::Socket(World& world, io::Loop& loop, io::SocketHandler& handler, WireEnd wire, os::Fd descriptor)
    : world_(world), loop_(loop), wire_(std::move(wire)), descriptor_(std::move(descriptor)) {
  set_handler(handler);
}

Socket::Socket(World& world, io::Loop& loop, io::SocketHandler& handler, Dialling dialling)
    : world_(world), loop_(loop), dialling_(std::move(dialling)) {
  set_handler(handler);
}

void Socket::close() {
  world_.require(!is_closed(), "a socket was closed twice");
  handler_ = nullptr;
  output_.clear();
  descriptor_.reset();
  if (wire_) resets_on_close_ ? wire_.reset() : wire_.close();
}

bool Socket::has_work() const {
  if (dialling_) return !is_closed() && world_.now() >= dialling_->until;
  return can_receive() || can_send() || untold_hangup();
}

void Socket::serve(size_t receive_limit) {
  if (dialling_) return has_work() ? finish_dialling() : void();
  // Either may be heard of first.
  if (can_receive() && !(untold_hangup() && world_.dice.one_in(2)))
    loop_.call([&] { deliver(std::min(std::exchange(wanted_input_, 0), receive_limit)); });
  while (const std::optional<bool> reset = untold_hangup()) {
    (*reset ? told_reset_ : told_ended_) = true;
    loop_.call([&] { handler_->on_hangup(*reset); });
  }
}

void Socket::finish_dialling() {
  const int error = dialling_->error;
  if (error == 0) wire_ = dialling_->reach();
  dialling_.reset();
  loop_.call([&] { handler_->on_connected(error); });
}

// Whether it is a reset.
std::optional<bool> Socket::untold_hangup() const {
  if (!watching_hangup_ || !is_open()) return std::nullopt;
  if (wire_.input_ends() && !told_ended_) return false;
  if (wire_.is_reset() && !told_reset_) return true;
  return std::nullopt;
}

void Socket::receive(size_t most) { wanted_input_ = std::clamp(most, kSmallSize, kBulkSize); }

bool Socket::can_receive() const {
  return wanted_input_ != 0 && is_open() && (wire_.unread() > 0 || wire_.input_ends() || wire_.is_reset());
}

void Socket::deliver(size_t most) {
  if (wire_.unread() == 0)
    return wire_.input_ends() ? handler_->on_input_ended() : handler_->on_receive_failed(ECONNRESET);
  const std::string bytes = wire_.read(world_.dice.one_in(2) ? most : std::min(most, world_.piece_size()));
  left_input_ = wire_.unread() > 0 || bytes.size() == most;
  if (wire_.unread() > 0 && bytes.size() < most) world_.note("read is short");
  if (most > kSmallSize && world_.dice.one_in(2) && deliver_by_splice(bytes)) return;
  Slice slice = Slice::with_room(world_.dice.one_in(2) ? bytes.size() : std::max(bytes.size(), kSmallSize));
  slice.append(bytes);
  handler_->on_received(std::move(slice));
}

bool Socket::deliver_by_splice(std::string_view bytes) {
  const io::SpliceTarget splice_to = handler_->offer_splice();
  auto* to = dynamic_cast<Socket*>(splice_to.to);
  if (to == nullptr) return false;
  world_.note("shortcut is taken");
  to->send_some();
  const size_t passed = to->output_.empty() ? to->send(bytes.substr(0, splice_to.most)) : 0;
  handler_->on_spliced(passed, passed < bytes.size() ? Slice::copy_of(bytes.substr(passed)) : Slice());
  return true;
}

void Socket::flush() {
  owes_drained_ = true;
  if (output_.size() >= kLargeTransfer && is_open()) send_some();
}

size_t Socket::send_room(size_t wanted) {
  const size_t limit = std::max(kSmallSize, is_open() ? wire_.room() : 0);
  const size_t room = std::min(wanted, limit - std::min(limit, output_.size()));
  if (room == 0 && wanted > 0) owes_drained_ = true;
  return room;
}

bool Socket::can_send() const {
  return (owes_drained_ || owes_fin_) && is_open() &&
         (output_.empty() || wire_.room() > 0 || wire_.is_reset());
}

void Socket::send_output() {
  if (!can_send()) return;
  const bool failed = wire_.is_reset() && !output_.empty();
  failed ? output_.clear() : send_some();
  if (!output_.empty()) return world_.note("write is short");
  if (std::exchange(owes_fin_, false)) wire_.end_output();
  if (std::exchange(owes_drained_, false) || failed)
    loop_.call([&] { failed ? handler_->on_send_failed(EPIPE) : handler_->on_drained(); });
}

void Socket::send_some() {
  while (!output_.empty()) {
    const size_t sent = send(output_.front());
    if (sent == 0) return;
    output_.drop_front(sent);
  }
}

size_t Socket::send(std::string_view bytes) {
  const size_t sent = wire_.write(bytes);
  bytes_sent_ += sent;
  return sent;
}

}  // namespace proxyd::sim
