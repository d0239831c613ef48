#pragma once

#include <cstdint>
#include <optional>

#include "core/base/callback.h"
#include "core/base/pinned.h"
#include "services/balance/types.h"

namespace proxyd::balance {

class SharedBackend;

// A request's position in the queue, and then its slot. release() or destruction frees either. The
// SharedBackend must outlive the handle.
class SlotHandle : Pinned {
 public:
  enum class State : uint8_t {
    empty,
    waiting,    // for a slot
    resolving,  // for a name's first DNS answer
    granted,
    queue_full,
    evicted,     // by a higher priority, or by a key that holds less
    no_server,   // every server is unhealthy, drained or avoided
    unresolved,  // there is no address, because no name resolves
  };

  // `on_decided` runs when the handle leaves the waiting or resolving state. It is called only from
  // SharedBackend::poll(), and may release or destroy any handle.
  explicit SlotHandle(Callback on_decided) : on_decided_(on_decided) {}
  ~SlotHandle();

  State state() const;
  // Valid while the state is `granted`.
  ServerId server() const { return server_; }
  // An unacknowledged grant passes to the next waiter. `now` is used for the statistics, so destruction
  // without release() records no service time.
  void release(Instant now);
  // These two tell the overload detector that the client left or timed out. Call them before release(). They
  // do nothing for a handle that has not waited. A departure also counts after the grant, until the response
  // begins.
  void note_departure(Instant now);
  void note_timeout(Instant now);
  // Call this when the wait times out. True means that `on_decided` will soon bring a slot, since the server
  // shows no sign of saturation.
  bool ask_for_late_grant(Instant now);
  // For `slots: auto`, when the answer has come. A kept connection stays with one of the server's processes.
  // If that has more than its share, its answers are late while others idle, and a new connection may do
  // better.
  bool should_close_connection(Instant now);
  // For `slots: auto`. Call it before release().
  void note_result(SlotUse::Result result) { result_ = result; }

 private:
  friend class SharedBackend;

  bool is_pending() const { return state_ == State::waiting || state_ == State::resolving; }

  Callback on_decided_;
  SharedBackend* backend_ = nullptr;  // null unless the handle is queued or holds a slot
  Instant since_;                     // when the wait began, and then when the slot was granted
  ServerId server_;
  uint32_t record_ = 0;                       // 0 for a lock-free grant
  std::optional<uint32_t> turns_at_arrival_;  // FairScheduler::turns(), if the request joined a flow
  State state_ = State::empty;
  SlotUse::Result result_{};
  bool is_retry_ = false;
};

}  // namespace proxyd::balance
