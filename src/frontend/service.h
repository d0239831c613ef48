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
#include "services/control/explain_command.h"

namespace proxyd::frontend {

struct ConfigSnapshot;

// Does all the work of applying a config that is slow or can fail. Any thread may call it.
Result<std::shared_ptr<ConfigSnapshot>> prepare_snapshot(config::Config config);

using request::WorkerServices;

// The frontend's entry point. It owns a worker's listeners, client connections and current config.
class Service : Pinned {
 public:
  // The master's ID for one listening socket.
  using SocketId = uint64_t;

  explicit Service(const WorkerServices& services);
  ~Service();

  // Makes new requests use `snapshot`, and applies its thread pool limits. Call it before any listen(). Spool
  // files go in the folder `spool_dir`. Without one, bodies that do not fit in memory cannot be buffered.
  void apply(std::shared_ptr<ConfigSnapshot> snapshot, uint64_t generation, os::Fd spool_dir);
  // Call configure() on it after each apply().
  cache::Cache& cache() const;
  // `ask` is called when no file can be made in that folder, and must lead to renew_spool_dir().
  void on_spool_dir_failure(std::function<void()> ask);
  void renew_spool_dir(os::Fd spool_dir);
  // Changes the automatic certificates and challenges for all new handshakes and requests.
  void update_certificates(certificates::Update update);
  // Sets the socket for reaching the job runner. An empty argument keeps the current one.
  void set_runner_socket(os::SharedFd runner_socket);
  // The backend pools of the newest config, which the pointer keeps alive. It is null before the first
  // apply().
  std::shared_ptr<backend::Pools> pools() const;

  backend::TransportContext& transports() const;

  // Runs a made-up request through the newest config. `done` is called once, unless the service ends first.
  void explain(const control::ExplainCommand& command, std::function<void(const Result<Json>&)> done);

  // Accepts from `socket`, which belongs to the entry of `listeners` with that address.
  void listen(SocketId id, os::Fd socket, const config::Address& address);
  // Closes this process's descriptor without losing an accepted connection. Set `take_queued` if no other
  // worker will serve the socket, so that its accept queue is emptied first.
  void stop_listening(SocketId id, bool take_queued);

  // Makes `ready` routes answer 503, and stops a drain from waiting for abandoned requests.
  void announce_quit();
  // Makes each connection's next response its last, and closes those that stay idle for `idle_grace`. Calls
  // `drained` once there is no connection, no listener and no abandoned request that holds a backend slot.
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
