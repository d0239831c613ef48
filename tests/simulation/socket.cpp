#include "simulation/socket.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace proxyd::sim {
namespace {

constexpr size_t kLargeTransfer = 32 * kKiB;

}  // namespace

Socket::Socket(World& world, io::Loop& loop, io::SocketHandler& handler, TcpEnd tcp, os::Fd descriptor)
    : world_(world), loop_(loop), tcp_(std::move(tcp)), descriptor_(std::move(descriptor)) {
  set_handler(handler);
}

Socket::Socket(World& world, io::Loop& loop, io::SocketHandler& handler, PendingConnect pending_connect)
    : world_(world), loop_(loop), pending_connect_(std::move(pending_connect)) {
  set_handler(handler);
}

void Socket::close() {
  world_.require(!is_closed(), "a socket was closed twice");
  handler_ = nullptr;
  output_.clear();
  descriptor_.reset();
  if (!tcp_) return;
  tcp_.on_asked_for_unsent(nullptr);
  resets_on_close_ ? tcp_.reset() : tcp_.close();
}

bool Socket::has_work() const {
  if (pending_connect_) return !is_closed() && world_.now() >= pending_connect_->until;
  return can_receive() || can_send() || unreported_hangup();
}

void Socket::serve(size_t receive_limit) {
  if (pending_connect_) return has_work() ? finish_connect() : void();
  // A real loop may report the input or the hang-up first.
  if (can_receive() && !(unreported_hangup() && world_.rng.one_in(2)))
    loop_.call([&] { deliver(std::min(std::exchange(wanted_input_, 0), receive_limit)); });
  while (const std::optional<bool> reset = unreported_hangup()) {
    (*reset ? reported_reset_ : reported_fin_) = true;
    loop_.call([&] { handler_->on_hangup(*reset); });
  }
}

void Socket::finish_connect() {
  const int error = pending_connect_->error;
  if (error == 0) {
    tcp_ = pending_connect_->start_server();
    tcp_.on_asked_for_unsent([this] { return !output_.empty(); });
  }
  pending_connect_.reset();
  loop_.call([&] { handler_->on_connected(error); });
}

// Returns true for an unreported reset, false for an unreported FIN, and nothing otherwise.
std::optional<bool> Socket::unreported_hangup() const {
  if (!watching_hangup_ || !is_open()) return std::nullopt;
  if (tcp_.input_ends() && !reported_fin_) return false;
  if (tcp_.is_reset() && !reported_reset_) return true;
  return std::nullopt;
}

void Socket::receive(size_t most) { wanted_input_ = std::clamp(most, kSmallSize, kBulkSize); }

bool Socket::can_receive() const {
  return wanted_input_ != 0 && is_open() && (tcp_.unread() > 0 || tcp_.input_ends() || tcp_.is_reset());
}

void Socket::deliver(size_t most) {
  if (most > kSmallSize) most = std::max(handler_->limit_receive(most), kSmallSize);
  if (is_closed()) return;
  if (tcp_.unread() == 0)
    return tcp_.input_ends() ? handler_->on_input_ended() : handler_->on_receive_failed(ECONNRESET);
  const std::string bytes = tcp_.read(world_.rng.one_in(2) ? most : std::min(most, world_.piece_size()));
  may_have_input_ = tcp_.unread() > 0 || bytes.size() == most;
  if (tcp_.unread() > 0 && bytes.size() < most) world_.count_event("read is short");
  if (most > kSmallSize && world_.rng.one_in(2) && deliver_by_splice(bytes)) return;
  Slice slice = Slice::with_room(world_.rng.one_in(2) ? bytes.size() : std::max(bytes.size(), kSmallSize));
  slice.append(bytes);
  handler_->on_received(std::move(slice));
}

bool Socket::deliver_by_splice(std::string_view bytes) {
  const io::SpliceTarget splice_to = handler_->offer_splice();
  auto* to = dynamic_cast<Socket*>(splice_to.to);
  if (to == nullptr) return false;
  world_.count_event("bytes are spliced");
  to->send_some();
  const size_t passed = to->output_.empty() ? to->send(bytes.substr(0, splice_to.most)) : 0;
  handler_->on_spliced(passed, passed < bytes.size() ? Slice::copy_of(bytes.substr(passed)) : Slice());
  return true;
}

void Socket::flush() {
  must_report_drained_ = true;
  if (output_.size() >= kLargeTransfer && is_open()) send_some();
}

size_t Socket::send_room(size_t wanted) {
  const size_t limit = std::max(kSmallSize, is_open() ? tcp_.room() : 0);
  const size_t room = std::min(wanted, limit - std::min(limit, output_.size()));
  if (room == 0 && wanted > 0) must_report_drained_ = true;
  return room;
}

std::optional<size_t> Socket::send_file(int file, uint64_t offset, size_t most) {
  if (!is_open()) return 0;
  send_some();
  std::string bytes(output_.empty() ? std::min(most, tcp_.room()) : 0, '\0');
  if (bytes.empty()) return 0;
  const ssize_t count = pread(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (count <= 0) return std::nullopt;
  world_.count_event("file is sent with sendfile");
  bytes.resize(count);
  return send(bytes);
}

bool Socket::can_send() const {
  return (must_report_drained_ || must_send_fin_) && is_open() &&
         (output_.empty() || tcp_.room() > 0 || tcp_.is_reset());
}

void Socket::send_output() {
  if (!can_send()) return;
  const bool failed = tcp_.is_reset() && !output_.empty();
  failed ? output_.clear() : send_some();
  if (!output_.empty()) return world_.count_event("write is short");
  if (std::exchange(must_send_fin_, false)) tcp_.end_output();
  if (std::exchange(must_report_drained_, false) || failed)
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
  const size_t sent = tcp_.write(bytes);
  bytes_sent_ += sent;
  return sent;
}

}  // namespace proxyd::sim
