#pragma once

#include "handlers/backend/call_params.h"
#include "handlers/backend/pool.h"

namespace proxyd::backend {

// One call's slot at a server. It waits for the slot within the config's timeouts, and adds the time spent
// waiting and the time spent holding to the call's Trace.
class CallSlot : Pinned {
 public:
  // Any of these may be called from inside acquire().
  class Observer {
   public:
    virtual void on_slot_queued() = 0;
    virtual void on_slot_granted() = 0;
    // The observer must call release().
    virtual void on_slot_refused(const http::Fault& fault) = 0;

   protected:
    ~Observer() = default;
  };

  CallSlot(io::Loop& loop, Pool& pool, const CallParams& params, Observer& observer)
      : loop_(loop), pool_(pool), params_(&params), observer_(observer) {}

  void acquire(const balance::SlotRequest& request);
  // Gives up the slot or the place in the queue, if there is one.
  void release();
  // Keeps the slot, but completes the Trace, which is about to be freed.
  void detach();
  // The client has given up. The queue chooses its order by such reports.
  void note_departure() { handle_.note_departure(loop_.now()); }

  bool should_close_connection() { return handle_.should_close_connection(loop_.now()); }
  void note_result(balance::SlotUse::Result result) { handle_.note_result(result); }

  bool is_waiting() const { return handle_.state() == State::waiting; }
  bool is_held() const { return handle_.state() == State::granted; }
  // Only while the slot is held.
  balance::ServerId server() const { return handle_.server(); }
  // When the wait began, or once the slot is held, when it was granted.
  Instant since() const { return since_; }

 private:
  using State = balance::SlotHandle::State;

  void on_change();
  void on_timeout();

  io::Loop& loop_;
  Pool& pool_;
  const CallParams* params_;  // null once detached
  Observer& observer_;
  Instant since_;
  balance::SlotHandle handle_{Callback::to<&CallSlot::on_change>(this)};
  Timer timeout_{Callback::to<&CallSlot::on_timeout>(this)};
};

}  // namespace proxyd::backend
