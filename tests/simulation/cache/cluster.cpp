#include "simulation/cache/cluster.h"

#include <unistd.h>

#include "services/cache/cache.h"
#include "services/cache/store.h"
#include "services/telemetry/cache_usage.h"
#include "unit/support/cache_audit.h"

namespace proxyd::sim::caching {
namespace {

// The parts of the cache's memory that are in use, by their offset in the segment.
std::map<off_t, std::string> copy_stores(int segment) {
  std::map<off_t, std::string> parts;
  for (off_t at = ipc::kCacheRegion.offset; (at = lseek(segment, at, SEEK_DATA)) >= 0;) {
    std::string& bytes = parts[at] = std::string(lseek(segment, at, SEEK_HOLE) - at, '\0');
    PROXYD_CHECK(cache::read_at(segment, at, bytes) == 0);
    at += std::ssize(bytes);
  }
  return parts;
}

}  // namespace

Cluster::Cluster(World& world, Plan plan, std::function<TcpEnd()> start_server)
    : world_(world), start_server_(std::move(start_server)), settings_(world, plan) {
  for (size_t count = world_.rng.between(2, 3); count > 0; --count) start_worker();
}

// The signal that wakes a worker is one that this process ignores, so turn() looks at its flag instead.
void Cluster::start_worker() {
  uint32_t index = 1;
  while (master_.worker_table().entries[index].id != ipc::WorkerId::none) ++index;
  Node& node = nodes_.emplace_back(world_, master_.segment, master_.add_worker(index));
  if (can_signal_) node.worker.local_worker().entry().pid = getpid();
  node.loop.start_server = [this](uint16_t /*port*/) { return start_server_(); };
  apply(node);
}

void Cluster::apply(Node& node) {
  world_.trace("worker ", ipc::worker_index_of(node.worker.local_worker().id()), " applies config ",
               generation_);
  node.worker.apply(settings_.load(), generation_, folder_.open());
}

void Cluster::turn(Duration timeout) {
  for (auto next = nodes_.begin(); next != nodes_.end();) {
    Node& node = *next++;
    ipc::LocalWorker& local_worker = node.worker.local_worker();
    if (local_worker.entry().wake_pending) node.loop.post([&local_worker] { local_worker.handle_wake_up(); });
    if (node.reloads_at && *node.reloads_at <= world_.now()) {
      node.reloads_at.reset();
      node.loop.post([this, &node] { apply(node); });
    }
    if (node.loop.time_to_sleep() == Duration() && !world_.rng.one_in(8)) node.loop.turn(1h);
    if (node.worker.is_drained()) remove(node);
  }
  for (Node& node : nodes_)
    timeout =
        node.worker.local_worker().entry().wake_pending ? 0s : std::min(timeout, node.loop.time_to_sleep());
  world_.advance(timeout);
}

Cluster::Node& Cluster::pick() {
  while (true) {
    Node& node = *std::next(nodes_.begin(), static_cast<int>(world_.rng.between(0, nodes_.size() - 1)));
    if (!node.fate->is_draining) return node;
  }
}

void Cluster::reload() {
  settings_.redraw();
  ++generation_;
  for (Node& node : nodes_) {
    const Duration delay = world_.rng.up_to(5ms);
    node.reloads_at = world_.now() + delay;
    world_.after(delay, [] {});  // ends the sleep
  }
}

void Cluster::drain(Node& node) {
  world_.trace("worker ", ipc::worker_index_of(node.worker.local_worker().id()), " drains");
  node.fate->is_draining = true;
  node.loop.post([&node] { node.worker.drain(); });
  start_worker();
}

// A killed process tidies nothing, so what the worker's destructors do to the store is undone.
void Cluster::kill(Node& node) {
  world_.trace("worker ", ipc::worker_index_of(node.worker.local_worker().id()), " is killed");
  node.fate->is_killed = true;
  const std::map<off_t, std::string> stores = copy_stores(master_.segment.fd());
  remove(node);
  for (const auto& [offset, bytes] : stores)
    PROXYD_CHECK(cache::write_at(master_.segment.fd(), offset, bytes) == 0);
  start_worker();
}

void Cluster::remove(Node& node) {
  const ipc::WorkerId id = node.worker.local_worker().id();
  nodes_.remove_if([&node](const Node& other) { return &other == &node; });
  ipc::unregister_worker(master_.worker_table(), id);
}

bool Cluster::is_idle() const {
  return std::ranges::all_of(nodes_, [](const Node& node) { return node.worker.is_idle(); });
}

void Cluster::audit_store() { audit(/*is_at_rest=*/false); }

void Cluster::audit_at_rest(const os::IpAddress& client) {
  for (Node& node : nodes_) {
    node.worker.audit({&client, 1});
    world_.require(node.worker.cache().store() != nullptr, "a worker has no store");
  }
  audit(/*is_at_rest=*/true);
  if (telemetry::CacheUsage::in(master_.segment).evictions.value() > 0) world_.count_event("store evicts");
}

void Cluster::audit(bool is_at_rest) {
  Node& node = pick();
  const std::shared_ptr<cache::Store> store = node.worker.cache().store();
  if (!store) return;
  const config::Cache& settings = node.worker.config().cache;
  const std::unique_ptr<cache::Area> area =
      std::move(*cache::Area::map(auditor_, store->epoch(), settings.memory));
  const cache::Layout layout(area->memory(), settings.disk.bytes > 0);
  const test::CacheAudit audit(layout);
  const std::string flaw = is_at_rest ? audit.find_flaw_at_rest(folder_.path()) : audit.find_flaw();
  world_.require(flaw.empty(), flaw);
  for (const cache::Record& record : layout.records.subspan(1, layout.header.records.ever_used)) {
    if (!is_at_rest || !record.is_listed) continue;
    if (!record.is_whole_in_memory) world_.count_event("response is only on disk");
    if (record.id < layout.header.first_id) world_.count_event("response outlasts its store");
  }
}

}  // namespace proxyd::sim::caching
