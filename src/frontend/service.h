#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "config/config.h"
#include "core/base/pinned.h"
#include "core/base/result.h"
#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "core/os/shared_fd.h"
#include "handlers/backend/pool.h"
#include "request/worker_context.h"

namespace proxyd::frontend {

struct ConfigSnapshot;

// All the slow and fallible work of taking on a config. Any thread may run it.
Result<std::shared_ptr<ConfigSnapshot>> prepare_snapshot(config::Config config);

using request::WorkerServices;

// Everything that a worker does for clients.
class Service : Pinned {
 public:
  // The master's name for one listening socket.
  using SocketId = uint64_t;

  explicit Service(const WorkerServices& services);
  ~Service();

  // Requests that begin after this use `snapshot`, and the thread pools take its limits. It comes before any
  // listen(). Spool files go in the folder `spool_dir`; with none, bodies that do not fit in memory cannot be
  // buffered.
  void apply(std::shared_ptr<ConfigSnapshot> snapshot, uint64_t generation, os::Fd spool_dir);
  // `ask` is called when no file can be made in that folder, and must lead to renew_spool_dir().
  void on_spool_dir_failure(std::function<void()> ask);
  void renew_spool_dir(os::Fd spool_dir);
  // The door to the job runner. Once there is one, it stays.
  void set_runner_socket(os::SharedFd runner_socket);
  // Of the newest snapshot, which the pointer keeps alive. Null before the first.
  std::shared_ptr<backend::Pools> pools() const;

  // Accepts from `socket`, which belongs to the entry of `listeners` with that address.
  void listen(SocketId id, os::Fd socket, const config::Address& address);
  // Closes this process's descriptor, losing no connection that it has accepted. With `take_queued`, for a
  // socket that no other worker will serve, it first takes those that wait in the queue.
  void stop_listening(SocketId id, bool take_queued);

  // `ready` routes say 503 from here on, and a drain does not wait for dropped requests.
  void announce_quit();
  // Makes each connection's next response its last, and closes those that stay idle for `idle_grace`.
  // Calls `drained` once no connection, no listener and no dropped request with a slot is left.
  void drain(Duration idle_grace, std::function<void()> drained);
  // Returns how many it closed.
  size_t close_connections();
  size_t connection_count() const;
  uint64_t requests_finished() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::frontend
