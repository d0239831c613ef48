#pragma once

#include "io/loop.h"

namespace proxyd::tls {

// Runs the steps of handshakes in order of arrival, for a share of each turn, so that a flood of them leaves
// time for established connections.
class HandshakeQueue : Pinned {
 public:
  explicit HandshakeQueue(io::Loop& loop) : loop_(loop) {}

  io::Loop& loop() const { return loop_; }
  // Like Loop::defer.
  void add(io::Deferred& step);

 private:
  void run();

  io::Loop& loop_;
  List<io::Deferred> steps_;
  io::Deferred run_{Callback::to<&HandshakeQueue::run>(this)};
};

}  // namespace proxyd::tls
