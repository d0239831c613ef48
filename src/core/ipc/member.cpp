#include "core/ipc/member.h"

namespace proxyd::ipc {

void Member::ring(Seat& other) {
  const pid_t pid = other.pid;
  if (pid > 0 && !other.bell_rung.exchange(true) && kill(pid, kBellSignal) != 0) other.bell_rung = false;
}

void Member::answer_bell() {
  seat().bell_rung = false;
  // A listener may add or remove any other.
  List<BellListener> due;
  due.take_all(listeners_);
  while (BellListener* listener = due.front()) {
    listeners_.push_back(*listener);
    listener->callback();
  }
}

}  // namespace proxyd::ipc
