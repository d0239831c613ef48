#pragma once

#include <memory>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"
#include "handlers/jobs/operations.h"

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
