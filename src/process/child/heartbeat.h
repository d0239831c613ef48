#pragma once

#include "core/io/loop.h"
#include "core/ipc/member.h"

namespace proxyd::child {

// Shows the master that the loop is turning.
class Heartbeat : Pinned {
 public:
  Heartbeat(io::Loop& loop, ipc::Member& member) : loop_(loop), member_(member) { beat(); }

 private:
  void beat() {
    ipc::add_alone(member_.seat().heartbeats);
    // A worker can be killed between marking the bell and ringing it.
    if (member_.seat().bell_rung) member_.answer_bell();
    loop_.arm(timer_, std::chrono::milliseconds(500));
  }

  io::Loop& loop_;
  ipc::Member& member_;
  Timer timer_{Callback::to<&Heartbeat::beat>(this)};
};

}  // namespace proxyd::child
