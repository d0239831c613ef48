#pragma once

#include <functional>
#include <memory>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// Takes the links that clients send through the door, and hands what they ask to a desk.
class RpcServer : Pinned {
 public:
  // `desk` outlives it.
  RpcServer(io::Loop& loop, os::SharedFd runner_socket_server, JobApi& api);
  ~RpcServer();

  // Leaves the door to another runner, and hands the desk nothing more. Calls `closed`, later, once the
  // replies that are owed have gone out. The other clients, and readers of results that can resume, ask
  // again through the door.
  void close(std::function<void()> closed);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::jobs
