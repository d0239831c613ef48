#pragma once

#include <cstdint>
#include <memory>

#include "core/base/chain.h"
#include "core/base/pinned.h"
#include "core/base/result.h"
#include "core/base/slice.h"
#include "core/base/units.h"

namespace proxyd::io {

enum class Operation : uint8_t { receive, send, poll_room, poll_hangup, poll, accept };

// The result of one io_uring operation.
struct Completion {
  Operation operation;
  int result;          // or a negated errno
  bool last;           // false while a repeating operation goes on
  bool input_remains;  // after a receive
  Slice bytes;         // of a receive
};

// Receives completions. A target must live until the last completion of each operation that it started, and
// may have at most one operation of each kind in flight.
class RingTarget {
 public:
  virtual void on_completion(Completion& completion) = 0;

 protected:
  ~RingTarget() = default;
};

// An io_uring instance with its receive buffers. Operations are queued, and start in order at the next wait()
// or submit().
class Ring : Pinned {
 public:
  enum class Repeat : bool { once, on_every_edge };

  static Result<std::unique_ptr<Ring>> create(uint64_t lockable_bytes);
  // Every operation must have been cancelled. This waits for their last completions.
  ~Ring();

  // Receives up to kSmallSize bytes, once there are any. ENOBUFS means that the ring had no buffer left.
  void receive(RingTarget& target, int fd);
  // Never waits for room, so it needs no cancelling. Returns how many bytes it offers.
  size_t send(RingTarget& target, int fd, const Chain& bytes);
  // The kernel adds POLLERR, POLLHUP and POLLRDHUP to `events`.
  void poll(RingTarget& target, Operation operation, int fd, uint32_t events, Repeat repeat);
  void accept(RingTarget& target, int listener);
  void cancel(RingTarget& target, Operation operation);
  // Takes ownership. Operations queued earlier still find the descriptor open.
  void close(int fd);

  // Whether enough is queued that the next wait() would be spent working rather than asleep.
  bool has_work() const;
  void submit();
  // Also submits the queued operations.
  void wait(Duration timeout);
  void dispatch();

 private:
  struct State;

  explicit Ring(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace proxyd::io
