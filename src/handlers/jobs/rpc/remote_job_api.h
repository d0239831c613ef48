#pragma once

#include <memory>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// A JobApi that forwards to whichever runner serves the runner socket. It supports only Submit, Get, Cancel,
// Renew and EndLease.
class RemoteJobApi final : Pinned, public JobApi {
 public:
  RemoteJobApi(io::Loop& loop, os::SharedFd runner_socket_client);
  ~RemoteJobApi();

  void perform(std::string_view queue, Operation operation, Done done) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::jobs
