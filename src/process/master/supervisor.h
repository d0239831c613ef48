#pragma once

#include <vector>

#include "process/master/back_off.h"
#include "process/master/children.h"
#include "process/master/generation.h"

namespace proxyd::master {

// Keeps one worker in each slot, serving the current generation.
class Supervisor : Pinned {
 public:
  Supervisor(io::Loop& loop, Children& children) : loop_(loop), children_(children) {}

  // Before the first generation.
  void take_activated(std::vector<ActivatedSocket> sockets) {
    generation_.listeners = ListenerSet(std::move(sockets));
  }
  // Makes `next` current. With a `crew`, one for each slot, the present workers retire in its favour.
  void adopt(Generation next, const std::vector<WorkerPtr>& crew);
  // Moves every slot toward the current generation. Call it after any change among the children.
  void reconcile();
  // Closes the master's listeners, and keeps no slot filled from here on.
  void disband();
  // Has it stop accepting and finish what it holds.
  void retire(WorkerProcess& worker);
  // Renumbers the current generation past one that served but was never adopted. The workers then apply it
  // again, which undoes what the other did to shared memory.
  void supersede(uint64_t abandoned) { generation_.number = abandoned + 1; }
  Result<> reopen_logs() { return generation_.open_logs(); }

  control::Json save(control::HandoverWriter& handover) const;
  // `generation` is from Generation::read(). The children must have been resumed.
  void resume(Generation generation, const control::Json& saved, const control::HandoverReader& handover);

  const Generation& generation() const { return generation_; }
  // By slot; null while one waits to be filled again.
  std::vector<WorkerPtr> crew() const;
  // Only the current generation is accepting connections, and on at least one worker.
  bool settled() const;

 private:
  struct Slot {
    WorkerPtr worker;
    WorkerPtr successor;  // getting ready, while a worker that has resigned goes on serving
    BackOff back_off;
  };

  void tend(Slot& slot, uint32_t index);
  bool needs_successor(const Slot& slot);
  void fill(Slot& slot, WorkerPtr& place);
  void hand_on(Slot& slot);
  void bring_up_to_date(WorkerProcess& worker, uint32_t slot);
  size_t most_retired() const;
  void limit_retired();
  void wake_by(Instant deadline);

  io::Loop& loop_;
  Children& children_;
  Generation generation_;
  std::vector<Slot> slots_;
  Instant next_recycle_at_;
  Timer next_duty_{Callback::to<&Supervisor::reconcile>(this)};
};

}  // namespace proxyd::master
