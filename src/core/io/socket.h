#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "core/base/chain.h"
#include "core/base/pinned.h"
#include "core/base/slice.h"
#include "core/os/fd.h"
#include "core/os/ip_address.h"

namespace proxyd::io {

class KernelSocket;
class Socket;

// Lets up to `most` of a socket's next bytes be spliced to another socket, without being copied through this
// process.
struct SpliceTarget {
  Socket* to = nullptr;
  uint64_t most = 0;
};

// Receives a socket's events. Every call comes from the loop, never from inside a method of the socket, and
// may close the socket.
class SocketHandler {
 public:
  // Only after Loop::connect: 0, or an errno. EAGAIN means that a Unix listener's backlog is full.
  virtual void on_connected(int /*error*/) {}
  // Each receive() is answered by one of these three.
  virtual void on_received(Slice bytes) = 0;
  virtual void on_input_ended() = 0;
  virtual void on_receive_failed(int error) = 0;
  // Called just before a receive of more than kSmallSize, since the need may have shrunk since receive(). It
  // can reduce the receive to as little as kSmallSize.
  virtual size_t limit_receive(size_t most) { return most; }
  // Called just before a large receive, and must have no side effects. The socket may ignore the offer.
  virtual SpliceTarget offer_splice() { return {}; }
  // Called instead of on_received(): `count` bytes were spliced, and `rest` follows them in the stream.
  virtual void on_spliced(size_t /*count*/, Slice /*rest*/) {}  // NOLINT(*-value-param)
  // All of output() has gone to the kernel, after a flush().
  virtual void on_drained() = 0;
  // Output is discarded from here on. Bytes that the peer sent earlier may still be received.
  virtual void on_send_failed(int error) = 0;
  // Called only after watch_hangup(), at most once for a FIN and once for a reset. Unread bytes may precede a
  // FIN.
  virtual void on_hangup(bool /*reset*/) {}

 protected:
  ~SocketHandler() = default;
};

// A connected byte stream with a completion-style interface. An idle socket owns no buffer.
class Socket : Pinned {
 public:
  // Detaches the handler at once and drops unsent output; the loop frees the socket after its last
  // completion.
  struct Closer {
    void operator()(Socket* socket) const { socket->close(); }
  };

  // While memory allows, a caller may assume this much room instead of calling send_room(). That saves a
  // system call for each small response.
  static constexpr size_t kAssumedRoom = 32 * kKiB;

  // The new handler also gets the result of any outstanding receive.
  void set_handler(SocketHandler& handler) { handler_ = &handler; }

  // Asks for one delivery of at most `most` bytes, from kSmallSize to kBulkSize. While one is outstanding,
  // this only changes `most`. A socket gets at most two deliveries a turn, and those with a backlog of
  // bulk input take turns.
  virtual void receive(size_t most) = 0;
  // Whether the last delivery may have left input waiting.
  virtual bool may_have_input() const = 0;
  // Enables on_hangup() for the rest of the socket's life. It is for a handler that is not receiving, or has
  // seen the end of input, but must know when the peer goes.
  virtual void watch_hangup() = 0;

  // Append here, then flush(). Only the socket takes from the front.
  Chain& output() { return output_; }
  // Small output is sent when the turn ends, so that what follows joins it. Large output is sent at once,
  // while its bytes are in the cache. Either way on_drained() or on_send_failed() follows.
  virtual void flush() = 0;
  // Like flush(), but even large output waits for the turn's end or the next flush().
  virtual void flush_soon() { flush(); }
  // How much of `wanted` may be appended now without lingering in memory: what the kernel has room for, and
  // at least enough to bring output() to kSmallSize. After 0, wait for on_drained(). Small requests make no
  // system call.
  virtual size_t send_room(size_t wanted) = 0;
  // Whether bytes can go from a file to this socket without being copied through this process.
  virtual bool can_send_file() const { return false; }
  // Sends output(), and then as much of the file's range as the kernel has room for. The caller must know
  // that the range is in the page cache, and must flush() afterwards. Returns the count of the file's bytes,
  // or nothing if the file has ended or cannot be sent in this way.
  virtual std::optional<size_t> send_file(int /*file*/, uint64_t /*offset*/, size_t /*most*/) { return {}; }
  // Sends FIN once output() has drained.
  virtual void end_output() = 0;
  // Makes closing reset the connection, so that the peer cannot take it for a clean end.
  virtual void reset_on_close() = 0;

  // All the bytes that the kernel has accepted.
  uint64_t bytes_sent() const { return bytes_sent_; }
  // A peer that has taken this much is really reading.
  bool is_proven_reader() const { return bytes_sent_ >= kProvenReader; }
  // The part of bytes_sent() that the peer has taken. This makes a system call.
  virtual uint64_t bytes_delivered() const = 0;
  // Whether the kernel has sent the peer any data within `time`. False if that is unknown.
  virtual bool has_sent_within(Duration /*time*/) const { return false; }

  // These two make a system call.
  virtual os::IpAddress local_address() const { return {}; }
  // The process at the other end of a Unix socket, or 0.
  virtual pid_t peer_process() const { return 0; }

  // Gives up the descriptor so that another loop can adopt it. The socket may then only be closed. The result
  // is empty if the kernel may still be working on the descriptor, which never happens with epoll.
  virtual os::Fd detach() = 0;

 protected:
  static constexpr uint64_t kProvenReader = 2 * kMiB;

  Socket() = default;
  virtual ~Socket() = default;
  virtual void close() = 0;
  // Null unless output() goes to the kernel unchanged.
  virtual KernelSocket* as_kernel_socket() { return nullptr; }
  static KernelSocket* kernel_socket_of(Socket* socket) {
    return socket != nullptr ? socket->as_kernel_socket() : nullptr;
  }

  SocketHandler* handler_ = nullptr;
  Chain output_;
  uint64_t bytes_sent_ = 0;
};

using SocketPtr = std::unique_ptr<Socket, Socket::Closer>;

}  // namespace proxyd::io
