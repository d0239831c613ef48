#pragma once

#include <memory>

#include "io/loop.h"
#include "jobs/operations.h"
#include "os/shared_fd.h"

namespace proxyd::jobs {

// The desk of whichever runner has the door, for Submit, Look, Cancel, Renew and Settle.
class RemoteDesk final : Pinned, public Desk {
 public:
  RemoteDesk(io::Loop& loop, os::SharedFd door_outside);
  ~RemoteDesk();

  void perform(std::string_view queue, Operation operation, Done done) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::jobs
