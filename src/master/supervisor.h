#pragma once

#include <vector>

#include "master/children.h"
#include "master/generation.h"

namespace proxyd::master {

// Keeps one worker in each slot, serving the current generation.
class Supervisor : Pinned {
 public:
  Supervisor(io::Loop& loop, Children& children) : loop_(loop), children_(children) {}

  // Makes `next` current. With a `crew`, one for each slot, the present workers retire in its favour.
  void adopt(Generation next, const std::vector<WorkerPtr>& crew);
  // Moves every slot toward the current generation. Call it after any change among the children.
  void reconcile();
  // Closes the master's listeners, and keeps no slot filled from here on.
  void disband();

  const Generation& generation() const { return generation_; }
  // By slot; null while one waits to be filled again.
  std::vector<WorkerPtr> crew() const;
  // Only the current generation is accepting connections, and on at least one worker.
  bool settled() const;

 private:
  struct Slot {
    WorkerPtr worker;
    Duration back_off{};
    Instant refill_at;
  };

  void vacate_if_needed(Slot& slot);
  void vacate(Slot& slot, bool died_young);
  void refill(Slot& slot);
  void bring_up_to_date(WorkerProcess& worker, uint32_t slot);
  void retire(WorkerProcess& worker);
  void limit_retired();
  void wake_by(Instant deadline);

  io::Loop& loop_;
  Children& children_;
  Generation generation_;
  std::vector<Slot> slots_;
  Timer next_duty_{Callback::to<&Supervisor::reconcile>(this)};
};

}  // namespace proxyd::master
