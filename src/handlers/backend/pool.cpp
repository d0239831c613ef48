#include "handlers/backend/pool.h"

#include "core/base/text.h"
#include "services/telemetry/log.h"

namespace proxyd::backend {
namespace {

constexpr Duration kAlternateRecheckInterval = std::chrono::seconds(1);

// Returns the host in "host:443" or "[::1]:443".
std::string host_in(std::string_view source) {
  const std::string_view host = source.substr(0, source.rfind(':'));
  return std::string(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

}  // namespace

Server::Server(io::Loop& loop, const balance::ServerInfo& info, std::shared_ptr<tls::Client> tls_client)
    : id(info.id),
      address(info.address),
      name(address.to_string()),
      authority(address.is_unix() ? "localhost" : info.source) {
  if (!info.tls || tls_client) transport = make_transport(info.protocol, loop, *this, std::move(tls_client));
}

Result<std::shared_ptr<Pool>> Pool::open(io::Loop& loop, ipc::LocalWorker& local_worker,
                                         const std::string& name) {
  auto pool = std::make_shared<Pool>(loop, name);
  auto shared = balance::SharedBackend::open(local_worker, name, Callback::to<&Pool::poll_soon>(pool.get()));
  if (!shared) return shared.error();
  pool->shared_ = std::move(*shared);
  pool->reclaimer_ = std::make_unique<SlotReclaimer>(loop, *pool->shared_);
  pool->local_worker_ = &local_worker;
  return pool;
}

void Pool::configure(uint64_t generation, const config::Backend& settings, tls::ClientContext tls_context) {
  shared_->configure(generation, settings, loop_.now(), loop_.wall_time());
  if (generation < generation_) return;
  generation_ = generation;
  if (tls_context != tls_context_ || settings.protocol != protocol_) servers_.clear();
  protocol_ = settings.protocol;
  poll_interval_ = balance::SharedBackend::poll_interval(settings.slots);
  tls_context_ = std::move(tls_context);
  tls_name_ = settings.tls.name;
}

void Pool::request(balance::SlotHandle& slot, const balance::SlotRequest& slot_request) {
  shared_->request(slot, slot_request, loop_.now());
  if (poll_later_.armed() || !shared_->has_waiters()) return;
  local_worker_->listen(wake_listener_);
  loop_.arm(poll_later_, poll_interval_);
}

void Pool::poll() {
  shared_->poll(loop_.now());
  if (shared_->has_waiters()) return loop_.arm(poll_later_, poll_interval_);
  poll_later_.cancel();
  wake_listener_.unlink();
}

std::shared_ptr<Server>& Pool::server_entry(balance::ServerId id) {
  if (id.index >= servers_.size()) servers_.resize(id.index + 1);
  return servers_[id.index];
}

const std::shared_ptr<Server>& Pool::server(balance::ServerId id) {
  std::shared_ptr<Server>& server = server_entry(id);
  if (server && loop_.now() >= server->confirm_at) {
    server->confirm_at = loop_.now() + kAlternateRecheckInterval;
    if (shared_->twin_of(id, loop_.now()) != server->address) server.reset();
  }
  if (!server || server->id != id) {
    const balance::ServerInfo info = shared_->describe(id, loop_.now());
    server = std::make_shared<Server>(loop_, info, make_tls_client(info));
  }
  return server;
}

std::shared_ptr<Server> Pool::switch_address(const Server& from) {
  balance::ServerInfo info = shared_->describe(from.id, loop_.now());
  const bool is_to_alternate = from.address == info.address;
  if (is_to_alternate) {
    if (!info.twin) return nullptr;
    info.address = *info.twin;
  }
  std::shared_ptr<Server>& server = server_entry(from.id);
  // Another request may have switched the address already.
  if (server && server->id == from.id && server->address == info.address) return server;
  server = std::make_shared<Server>(loop_, info, make_tls_client(info));
  if (is_to_alternate) server->confirm_at = loop_.now() + kAlternateRecheckInterval;
  return server;
}

void Pool::forget(balance::ServerId id) {
  if (id.index < servers_.size()) servers_[id.index].reset();
}

std::shared_ptr<tls::Client> Pool::make_tls_client(const balance::ServerInfo& server) const {
  if (!server.tls || !tls_context_) return nullptr;
  return std::make_shared<tls::Client>(tls_context_, tls_name_.value_or(host_in(server.source)),
                                       server.protocol);
}

std::shared_ptr<Pool> PoolRegistry::find(const std::string& name) const {
  const auto found = pools_.find(name);
  return found != pools_.end() ? found->second.lock() : nullptr;
}

Result<std::shared_ptr<Pool>> PoolRegistry::open(const std::string& name) {
  if (std::shared_ptr<Pool> pool = find(name)) return pool;
  Result<std::shared_ptr<Pool>> pool = Pool::open(loop_, local_worker_, name);
  if (pool) pools_[name] = *pool;
  return pool;
}

void PoolRegistry::forget_closed() {
  std::erase_if(pools_, [](const auto& entry) { return entry.second.expired(); });
}

Pools::Pools(PoolRegistry& registry, const config::Config& config,
             std::span<const tls::ClientContext> tls_contexts, uint64_t generation)
    : registry_(registry),
      config_(config),
      tls_contexts_(tls_contexts),
      generation_(generation),
      pools_(config.backends.size()) {
  for (size_t index = 0; index < pools_.size(); ++index) {
    if (registry_.find(config_.backends[index].name)) at(index);
  }
}

const std::shared_ptr<Pool>& Pools::at(size_t index) {
  std::shared_ptr<Pool>& pool = pools_[index];
  if (pool) return pool;
  const config::Backend& settings = config_.backends[index];
  const Instant now = registry_.loop().now();
  if (Result<std::shared_ptr<Pool>> opened = registry_.open(settings.name)) {
    pool = std::move(*opened);
    pool->configure(generation_, settings, tls_contexts_[index]);
  } else if (failures_.admits(telemetry::Level::error, now)) {
    failures_.log(telemetry::Level::error, concat("backend ", settings.name, ": ", opened.error().message));
  }
  return pool;
}

}  // namespace proxyd::backend
