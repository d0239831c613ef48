#include "frontend/service.h"

#include <list>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "frontend/admission.h"
#include "frontend/context.h"
#include "frontend/descriptor_reserve.h"
#include "frontend/explain/explainer.h"
#include "frontend/listener.h"
#include "frontend/listener_table.h"
#include "services/telemetry/series.h"

namespace proxyd::frontend {
namespace {

// Each ends within a turn or two, unless it waits for a disk.
constexpr size_t kMostExplainers = 64;

io::PoolLimits limits_of(const config::ThreadPool& pool) { return {pool.min, pool.max, pool.queue}; }

}  // namespace

class Service::State {
 public:
  explicit State(const WorkerServices& services)
      : context(services, Callback::to<&State::check_drained_soon>(this)),
        registry(services.loop, services.local_worker) {
    context.loop.limit_receives([this] { return context.spools.memory().piece_size(); });
    context.call_context.transports.blocks.draw_on(context.spools.memory());
    context.loop.allow_for_pauses();
    context.call_context.on_detached_call_ended = [this] { check_drained_soon(); };
    context.cache_context.on_work_ended = context.cache.on_idle = [this] { check_drained_soon(); };
  }
  ~State() { context.loop.limit_receives(nullptr); }

  void check_drained_soon() {
    if (drained) context.loop.defer(drain_check);
  }

  void check_drained() {
    const bool may_get_more = !listeners.empty() || !closing.empty() || admission.has_waiting_clients();
    // Exiting would release the backend slots of abandoned requests that servers are still working on.
    const bool holds_slots = !context.quitting && !context.call_context.detached_calls.empty();
    const bool is_uploading = context.call_context.detached_uploads > 0;
    if (!drained || may_get_more || holds_slots || is_uploading || context.connections.size() > 0) return;
    if (!context.cache_context.has_needed_work() && context.cache.wind_down(context.quitting))
      std::exchange(drained, {})();
  }

  Context context;
  Admission admission{context, Callback::to<&State::check_drained_soon>(this)};
  DescriptorReserve reserve{context, admission};
  backend::PoolRegistry registry;
  ListenerTable listener_table{context};
  std::map<SocketId, std::unique_ptr<Listener>> listeners;
  std::map<const Listener*, std::unique_ptr<Listener>> closing;
  std::list<std::optional<Explainer>> explainers;
  std::function<void()> drained;
  io::Deferred drain_check{Callback::to<&State::check_drained>(this)};
};

Service::Service(const WorkerServices& services) : state_(std::make_unique<State>(services)) {}

Service::~Service() {
  // Run this as a loop callback, so that the loop frees the connections and calls while the context exists.
  state_->context.loop.call([this] {
    close_connections();
    state_->explainers.clear();
    state_->context.cache_context.drop_work();
    state_->context.call_context.drop_detached_calls();
  });
}

void Service::apply(std::shared_ptr<ConfigSnapshot> snapshot, uint64_t generation, os::Fd spool_dir) {
  Context& context = state_->context;
  const config::Config& config = snapshot->config;
  context.pools.disk.set_limits(limits_of(config.thread_pools.disk));
  context.pools.cpu.set_limits(limits_of(config.thread_pools.cpu));
  context.pools.backend.set_limits(limits_of(config.thread_pools.backend));
  context.spools.configure(std::move(spool_dir), config.buffers.memory, config.buffers.disk);
  context.request_log.set_format(config.log.format);
  for (const config::SharedLogTarget& target : config.log.route_targets) context.access_log.keep_open(target);
  config.extensions.get<telemetry::ConfigSeries>().attach(context.local_worker, generation);
  context.redactor.learn_status_paths(config.jobs);
  context.metrics.gauges.generation.set(generation);
  context.limiter.configure(config.max_connections, config.clients);
  context.request_memory.size_for(config.buffers.memory, context.limiter.worker_limit());
  context.addresses.size_for(
      context.limiter.total(config.workers.value_or(std::thread::hardware_concurrency())));
  context.certificates.keep_only(config.automatic_names);
  state_->listener_table.apply(*snapshot);
  context.worker_config =
      std::make_shared<WorkerConfig>(std::move(snapshot), generation, state_->registry, context.pools.disk);
  context.worker_config->context().owner = context.worker_config;
  state_->registry.forget_closed();
}

cache::Cache& Service::cache() const { return state_->context.cache; }

void Service::on_spool_dir_failure(std::function<void()> ask) {
  state_->context.spools.folder().renew_by(std::move(ask));
}

void Service::renew_spool_dir(os::Fd spool_dir) {
  state_->context.spools.folder().on_renewed(std::move(spool_dir));
}

void Service::update_certificates(certificates::Update update) {
  state_->context.certificates.apply(std::move(update));
}

void Service::set_runner_socket(os::SharedFd runner_socket) {
  if (runner_socket) state_->context.job_rpc.runner_socket = std::move(runner_socket);
}

backend::TransportContext& Service::transports() const { return state_->context.call_context.transports; }

std::shared_ptr<backend::Pools> Service::pools() const {
  const std::shared_ptr<WorkerConfig>& current = state_->context.worker_config;
  return current ? std::shared_ptr<backend::Pools>(current, &current->pools()) : nullptr;
}

void Service::explain(const control::ExplainCommand& command, std::function<void(const Result<Json>&)> done) {
  auto& explainers = state_->explainers;
  if (explainers.size() >= kMostExplainers)
    return done(Error{"too many requests are being explained at once"});
  const std::shared_ptr<WorkerConfig>& current = state_->context.worker_config;
  const auto position = explainers.emplace(explainers.end());
  position->emplace(state_->context, std::shared_ptr<const routing::RouteTable>(current, &current->routes()),
                    command, [&explainers, position, done = std::move(done)](const Result<Json>& result) {
                      done(result);
                      explainers.erase(position);
                    });
}

void Service::listen(SocketId id, os::Fd socket, const config::Address& address) {
  stop_listening(id, false);
  const auto current_state = state_->listener_table.current_state_of(address);
  state_->listeners[id] = std::make_unique<Listener>(
      state_->context.loop, std::move(socket), address.to_string(),
      [this, current_state](os::Fd connection) {
        state_->admission.on_accepted(std::move(connection), *current_state);
      },
      // Clients in the admission queue are about to evict other connections, which frees descriptors too.
      [this] {
        return state_->admission.has_waiting_clients() || state_->context.free_descriptors(std::nullopt);
      },
      [this, current_state](int listener) { return state_->reserve.serve_queue(listener, *current_state); });
}

void Service::stop_listening(SocketId id, bool take_queued) {
  auto entry = state_->listeners.extract(id);
  if (entry.empty()) return;
  Listener* listener = entry.mapped().get();
  state_->closing[listener] = std::move(entry.mapped());
  listener->close(take_queued, [this, listener] {
    state_->closing.erase(listener);
    state_->check_drained_soon();
  });
}

void Service::drain(Duration idle_grace, std::function<void()> drained) {
  state_->drained = std::move(drained);
  state_->context.idle_grace = idle_grace;
  state_->context.metrics.gauges.draining.set(1);
  state_->context.connections.announce_drain();
  state_->check_drained_soon();
}

void Service::announce_quit() {
  state_->context.quitting = true;
  state_->check_drained_soon();
}

uint64_t Service::requests_finished() const { return state_->context.request_log.requests_finished(); }

size_t Service::close_connections() {
  const size_t count = connection_count() + state_->context.call_context.detached_uploads;
  state_->context.connections.close_all();
  return count;
}

size_t Service::connection_count() const { return state_->context.connections.size(); }

}  // namespace proxyd::frontend
