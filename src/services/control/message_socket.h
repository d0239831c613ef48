#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "core/base/pinned.h"
#include "core/io/loop.h"
#include "services/control/frame.h"

namespace proxyd::control {

// Neither call may destroy the channel.
class MessageSocketHandler {
 public:
  virtual void on_message(Message message) = 0;
  // The last call. The code is EPIPE if the peer simply went.
  virtual void on_closed(const Error& reason) = 0;

 protected:
  ~MessageSocketHandler() = default;
};

// Messages both ways over a Unix stream socket. It never blocks.
class MessageSocket : Pinned {
 public:
  // `limits` are for what is received. With no socket, it starts closed.
  MessageSocket(io::Loop& loop, os::Fd socket, MessageLimits limits, MessageSocketHandler& handler);

  // Sends what it can at once. A failure, or a peer that lets too many messages wait, ends in on_closed().
  void send(Message message);
  // Delivers what has already arrived, such as the last words of a process that has gone.
  void receive_now();
  // Drops what is unsent, and calls the handler no more.
  void close();

  // Negative once it has closed.
  int socket() const { return socket_.get(); }
  // No message is half sent or half received, so another channel could carry on with the socket.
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
