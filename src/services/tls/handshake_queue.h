#pragma once

#include "core/base/fair_queue.h"
#include "core/io/loop.h"

namespace proxyd::tls {

// Runs handshake steps for only part of each loop iteration, so that a flood of handshakes leaves time for
// established connections. Clients are served round-robin, so that one client cannot starve the others.
class HandshakeQueue : Pinned {
 public:
  // The next step of one handshake. Destruction cancels it.
  struct Step : Waiter {
    Step(Callback step_work, ClientKey step_client) : work(step_work), client(step_client) {}

    Callback work;
    ClientKey client;
  };

  explicit HandshakeQueue(io::Loop& loop) : loop_(loop) {}

  io::Loop& loop() const { return loop_; }
  // Schedules a step, as Loop::defer() does.
  void add(Step& step);

 private:
  void run();

  io::Loop& loop_;
  FairQueue<Step> steps_;
  io::Deferred run_{Callback::to<&HandshakeQueue::run>(this)};
};

}  // namespace proxyd::tls
