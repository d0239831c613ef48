#pragma once

#include <sys/types.h>

#include <cerrno>

#include "core/base/intrusive_list.h"
#include "core/base/recycler.h"
#include "core/io/socket.h"

namespace proxyd::io {

class KernelLoop;
class Pipe;
struct ReadyTag;
struct FlushedTag;

// The state machine of a kernel socket. A subclass for epoll or io_uring supplies the waiting, and may
// perform small transfers itself. A closed socket has no handler, and lives at least until the turn ends.
class KernelSocket : public Socket, public ListNode<ReadyTag>, public ListNode<FlushedTag>, public Pooled {
 public:
  ~KernelSocket() override = default;

  void receive(size_t most) final;
  bool may_have_input() const final { return readable_; }
  void watch_hangup() final;
  void flush() final;
  void flush_soon() final;
  size_t send_room(size_t wanted) final;
  bool can_send_file() const final { return true; }
  std::optional<size_t> send_file(int file, uint64_t offset, size_t most) final;
  void end_output() final;
  void reset_on_close() final;
  bool has_sent_within(Duration time) const final;
  uint64_t bytes_delivered() const final;
  os::IpAddress local_address() const final;
  pid_t peer_process() const final;

  // The loop calls one of these two first. `outcome` is that of connect(): 0, EINPROGRESS or a failure.
  void start_connected();
  void start_connecting(int outcome);
  // Reports pending events to the handler: the result of connecting, at most one delivery, and hang-ups.
  void serve();
  // The loop calls this when it is the turn of a socket passed to mark_backlogged().
  void serve_backlog();
  void send_output();

 protected:
  // Output of this size is worth a system call of its own.
  static constexpr size_t kLargeTransfer = 32 * kKiB;

  KernelSocket(KernelLoop& loop, os::Fd fd, SocketHandler& handler);

  // Returns 0 or an errno.
  virtual int register_fd() { return 0; }
  virtual void await_input() {}
  virtual void await_room() = 0;
  virtual void await_hangup() {}
  // An empty slice to receive into. With less room than `most`, it shortens the receive.
  virtual Slice receive_buffer(size_t most) { return Slice::with_room(most); }
  // A subclass that batches sends sets sending_, and later calls finish_send().
  virtual void send_small_output() { send_directly(); }

  // Records the events of poll(), except for input. serve() must follow.
  void note_events(uint32_t events);
  // `result` is a count or a negated errno.
  void finish_receive(ssize_t result, Slice bytes);
  void finish_send(ssize_t result, size_t offered);
  // After a send, notifies the handler or schedules the next send.
  void after_send();
  void mark_ready();
  // No callback follows this.
  void dismiss_handler();

  bool closed() const { return handler_ == nullptr; }
  bool awaits_room() const { return blocked_ || phase_ == Phase::connecting; }
  bool peer_left() const { return peer_ended_ || peer_reset_; }

  KernelLoop& loop_;
  os::Fd fd_;
  bool readable_ : 1 = false;           // a recv() may return something
  bool read_until_eagain_ : 1 = false;  // a short read does not prove that the socket is drained
  bool sending_ : 1 = false;            // the kernel holds pointers into output_

 private:
  enum class Phase : uint8_t { connecting, connect_unreported, open };

  static ssize_t count_or_error(ssize_t result) { return result < 0 ? -errno : result; }

  KernelSocket* as_kernel_socket() final { return this; }

  template <class Function>
  void notify(const char* method, const Function& message);
  void fail(int error);
  void report_connect();
  void report_hangup();
  void request_input();
  void take_input();
  void receive_directly();
  bool receive_by_splice(size_t most);
  size_t send_from(Pipe& pipe, size_t count);
  ssize_t send_pages(int file, uint64_t offset, size_t most, bool has_room);
  void send_directly(int flags = 0);
  void note_sent(ssize_t result, size_t offered);
  size_t most_unsent() const;
  size_t most_unsent_of_file() const;
  // Call this before sending anything but a file.
  void limit_unsent_bytes();
  void set_most_unsent(size_t bytes);
  void mark_flushed();
  bool may_send() const { return phase_ == Phase::open && !blocked_ && !sending_ && send_error_ == 0; }
  size_t kernel_room(size_t unsent_limit) const;

  bool blocked_ : 1 = false;      // the kernel's buffer is full
  bool backlogged_ : 1 = false;   // the last receive was a bulk one, and came back full
  bool awaits_turn_ : 1 = false;  // in the loop's list of backlogged sockets
  bool drained_due_ : 1 = false;
  bool fin_due_ : 1 = false;
  bool watching_hangup_ : 1 = false;
  bool peer_ended_ : 1 = false;
  bool peer_reset_ : 1 = false;
  bool reported_ended_ : 1 = false;
  bool reported_reset_ : 1 = false;
  Phase phase_ = Phase::open;
  uint8_t unsent_limit_steps_ = 0;  // TCP_NOTSENT_LOWAT in steps of its least value, or 0 if it is not set
  uint32_t wanted_input_ = 0;       // 0 unless a receive is outstanding
  uint16_t receive_error_ = 0;
  uint16_t send_error_ = 0;
};

}  // namespace proxyd::io
