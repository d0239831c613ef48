#pragma once

#include "core/base/fair_queue.h"
#include "core/io/loop.h"

namespace proxyd::tls {

// Runs the steps of handshakes for a share of each turn, so that a flood of them leaves time for established
// connections. Clients take turns, so that one client's flood leaves time for the others' handshakes.
class HandshakeQueue : Pinned {
 public:
  // The next step of one handshake. Destruction cancels it.
  struct Step : Waiter {
    Step(Callback its_work, ClientKey its_client) : work(its_work), client(its_client) {}

    Callback work;
    ClientKey client;
  };

  explicit HandshakeQueue(io::Loop& loop) : loop_(loop) {}

  io::Loop& loop() const { return loop_; }
  // Like Loop::defer.
  void add(Step& step);

 private:
  void run();

  io::Loop& loop_;
  FairQueue<Step> steps_;
  io::Deferred run_{Callback::to<&HandshakeQueue::run>(this)};
};

}  // namespace proxyd::tls
