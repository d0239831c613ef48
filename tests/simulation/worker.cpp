#include "simulation/worker.h"

#include <fcntl.h>

#include <filesystem>

#include "services/cache/cache.h"

namespace proxyd::sim {
namespace {

constexpr frontend::Service::SocketId kListener = 1;

os::Fd open_spool_folder() {
  return os::Fd(open(std::filesystem::temp_directory_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

void Worker::apply(config::Config config, uint64_t generation, os::Fd cache_folder) {
  const config::Address address = config.listeners.front().address;
  const bool is_first = !service_.pools();
  slots_ = is_first ? std::optional(config.backends.front().slots.max) : std::nullopt;
  service_.apply(*frontend::prepare_snapshot(std::move(config)), generation, open_spool_folder());
  service_.cache().configure(this->config().cache, generation, std::move(cache_folder));
  if (is_first) service_.listen(kListener, open_placeholder(), address);
}

void Worker::drain() {
  is_draining_ = true;
  service_.stop_listening(kListener, /*take_queued=*/false);
  service_.drain(world_.rng.pick({10ms, 1000ms}), [this] {
    world_.require(service_.connection_count() == 0, "a drain ended with connections open");
    is_drained_ = true;
  });
}

bool Worker::is_idle() const {
  const auto is_empty = [](const io::ThreadPool& pool) { return pool.busy() + pool.queued() == 0; };
  return loop_.open_sockets() == 0 && is_empty(pools_.disk) && is_empty(pools_.cpu) &&
         is_drained_ == is_draining_;
}

void Worker::audit(std::span<const os::IpAddress> clients) {
  world_.require(service_.connection_count() == 0 && local_worker_.entry().connections == 0,
                 "a connection is still counted");
  world_.require(local_worker_.entry().spool_bytes == 0, "spool bytes are still claimed");
  for (const os::IpAddress& client : clients) {
    using enum limits::Count;
    for (const limits::Count count : {connections, requests, spool_bytes}) {
      limits::Permit permit;
      world_.require(addresses_.claim(permit, client, count, 1, 1), client.to_string(),
                     " still holds a permit");
    }
  }
  const balance::BackendStats stats = service_.pools()->at(0)->shared().stats(loop_.now());
  world_.require(stats.in_use == 0, "a slot is still in use");
  world_.require(stats.waiting == 0, "a request is still in the queue");
}

}  // namespace proxyd::sim
