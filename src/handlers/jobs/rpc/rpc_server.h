#pragma once

#include <functional>
#include <memory>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// Accepts connections from the runner socket, and passes their requests to a JobApi.
class RpcServer : Pinned {
 public:
  // `api` must outlive the server.
  RpcServer(io::Loop& loop, os::SharedFd runner_socket_server, JobApi& api);
  ~RpcServer();

  // Stops accepting connections and requests, which leaves the runner socket to another runner. Calls
  // `closed` from the loop once the pending replies are sent. Other clients, including readers of resumable
  // results, are disconnected and retry through the runner socket.
  void close(std::function<void()> closed);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::jobs
