#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "core/base/pinned.h"
#include "core/io/loop.h"
#include "services/control/frame.h"

namespace proxyd::control {

// Receives a MessageSocket's events. Neither callback may destroy the socket.
class MessageSocketHandler {
 public:
  virtual void on_message(Message message) = 0;
  // No call follows this one. The code is EPIPE if the peer closed the connection.
  virtual void on_closed(const Error& reason) = 0;

 protected:
  ~MessageSocketHandler() = default;
};

// Sends and receives messages over a Unix stream socket. It never blocks.
class MessageSocket : Pinned {
 public:
  // `limits` apply to received messages. If `socket` is empty, the object starts closed.
  MessageSocket(io::Loop& loop, os::Fd socket, MessageLimits limits, MessageSocketHandler& handler);

  // Sends what it can at once. A write error, or too many unsent messages, leads to on_closed().
  void send(Message message);
  // Delivers what has already arrived, such as the last messages of a process that has exited.
  void receive_now();
  // Drops unsent messages. The handler is not called again.
  void close();

  // Returns a negative number once the socket is closed.
  int socket() const { return socket_.get(); }
  // True if no message is half sent or half received, so the descriptor can be handed over.
  bool is_between_messages() const { return !socket_ || (unsent_.empty() && reader_.is_between_frames()); }

 private:
  void write();
  void fail_writes(Error reason);

  MessageSocketHandler& handler_;
  os::Fd socket_;
  std::unique_ptr<io::Watcher> watcher_;
  FrameReader reader_;
  std::deque<FrameWriter> unsent_;
  std::optional<Error> write_failure_;
};

}  // namespace proxyd::control
