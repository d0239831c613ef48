#include "proxy/service.h"

#include <map>

#include "net/listener.h"
#include "proxy/context.h"
#include "proxy/http1_connection.h"

namespace proxyd::proxy {
namespace {

io::PoolLimits limits_of(const config::ThreadPool& pool) { return {pool.min, pool.max, pool.queue}; }

}  // namespace

class Service::State {
 public:
  State(io::Loop& loop, io::ThreadPools& pools, telemetry::AccessLog& access_log)
      : context(loop, pools, access_log, Callback::to<&State::check_drained_soon>(this)), servers(loop) {}

  void on_connection(os::Fd socket) {
    // None if the client has already reset.
    const std::optional<os::SocketAddress> peer = os::SocketAddress::peer_of(socket.get());
    if (peer) new Http1Connection(context, std::move(socket), peer->ip());
  }

  void check_drained_soon() {
    if (drained) context.loop.defer(drain_check);
  }

  void check_drained() {
    if (drained && listeners.empty() && closing.empty() && context.connections.size() == 0)
      std::exchange(drained, {})();
  }

  Context context;
  backend::ServerRegistry servers;
  std::map<SocketId, std::unique_ptr<net::Listener>> listeners;
  std::map<const net::Listener*, std::unique_ptr<net::Listener>> closing;
  std::function<void()> drained;
  io::Deferred drain_check{Callback::to<&State::check_drained>(this)};
};

Service::Service(io::Loop& loop, io::ThreadPools& pools, telemetry::AccessLog& access_log)
    : state_(std::make_unique<State>(loop, pools, access_log)) {}

Service::~Service() {
  // As a callback, so that the loop frees them while their context is still here.
  state_->context.loop.call([this] { close_connections(); });
}

void Service::apply(std::shared_ptr<Snapshot> snapshot, os::Fd spool_dir) {
  Context& context = state_->context;
  const config::Config& config = snapshot->config;
  context.pools.disk.set_limits(limits_of(config.thread_pools.disk));
  context.pools.cpu.set_limits(limits_of(config.thread_pools.cpu));
  context.pools.backend.set_limits(limits_of(config.thread_pools.backend));
  context.spools.configure(std::move(spool_dir), config.buffers.memory, config.buffers.disk);
  context.generation = std::make_shared<Generation>(std::move(snapshot), state_->servers, context.pools.cpu);
  state_->servers.forget_unused();
}

void Service::listen(SocketId id, os::Fd socket, const config::Address& address) {
  stop_listening(id, false);
  state_->listeners[id] = std::make_unique<net::Listener>(
      state_->context.loop, std::move(socket), address.to_string(),
      [this](os::Fd connection) { state_->on_connection(std::move(connection)); });
}

void Service::stop_listening(SocketId id, bool take_queued) {
  auto entry = state_->listeners.extract(id);
  if (entry.empty()) return;
  net::Listener* listener = entry.mapped().get();
  state_->closing[listener] = std::move(entry.mapped());
  listener->close(take_queued, [this, listener] {
    state_->closing.erase(listener);
    state_->check_drained_soon();
  });
}

void Service::drain(Duration idle_grace, std::function<void()> drained) {
  state_->drained = std::move(drained);
  state_->context.idle_grace = idle_grace;
  state_->context.connections.announce_drain();
  state_->check_drained_soon();
}

size_t Service::close_connections() {
  const size_t count = connection_count();
  state_->context.connections.close_all();
  return count;
}

size_t Service::connection_count() const { return state_->context.connections.size(); }

}  // namespace proxyd::proxy
