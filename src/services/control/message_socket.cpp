#include "services/control/message_socket.h"

#include <sys/socket.h>

#include <cerrno>

namespace proxyd::control {
namespace {

constexpr size_t kMaxUnsent = 256;
constexpr int kMessagesPerTurn = 16;

}  // namespace

MessageSocket::MessageSocket(io::Loop& loop, os::Fd socket, MessageLimits limits,
                             MessageSocketHandler& handler)
    : handler_(handler), socket_(std::move(socket)), reader_(limits) {
  if (!socket_) return;
  watcher_ = loop.watch(socket_.get(), {.readable = true}, [this](io::Readiness ready) {
    if (ready.writable) write();
    if (ready.readable) receive_now();
  });
}

void MessageSocket::send(Message message) {
  if (!socket_ || write_failure_) return;
  if (unsent_.size() >= kMaxUnsent) return fail_writes({"the peer has stopped reading"});
  unsent_.emplace_back(std::move(message));
  write();
}

void MessageSocket::receive_now() {
  for (int i = 0; i < kMessagesPerTurn && socket_; ++i) {
    auto received = reader_.read_from(socket_.get());
    if (!received) {
      close();
      return handler_.on_closed(write_failure_.value_or(received.error()));
    }
    std::optional<Message>& message = *received;
    if (!message) return;
    handler_.on_message(std::move(*message));
  }
}

void MessageSocket::close() {
  watcher_.reset();
  socket_.reset();
  reader_ = FrameReader({});  // half a message may hold listening sockets
  unsent_.clear();
}

void MessageSocket::write() {
  while (!unsent_.empty()) {
    const auto done = unsent_.front().write_to(socket_.get());
    if (!done) return fail_writes(done.error());
    if (!*done) break;
    unsent_.pop_front();
  }
  watcher_->want({.readable = true, .writable = !unsent_.empty()});
}

// The read path reports the failure, after it has delivered what the peer had already sent.
void MessageSocket::fail_writes(Error reason) {
  if (reason.code == ECONNRESET) reason.code = EPIPE;
  write_failure_ = std::move(reason);
  unsent_.clear();
  ::shutdown(socket_.get(), SHUT_RDWR);
  watcher_->want({.readable = true});
}

}  // namespace proxyd::control
