#include "services/cache/area.h"

#include <thread>

#include "config/cache.h"

namespace proxyd::cache {
namespace {

constexpr size_t kStride = config::Cache::kMostMemory.bytes;
constexpr size_t kAreaCount = ipc::kCacheRegion.size / kStride;

struct Epochs {
  static Epochs& in(const ipc::Segment& segment) { return segment.view<Epochs, ipc::kCacheEpochRegion>(); }
  static uint32_t epoch_in(uint64_t word) { return static_cast<uint32_t>(word >> 32U); }

  std::atomic<uint64_t> current;  // the epoch, above the identity
  std::atomic<uint64_t> latest_generation;
};

}  // namespace

struct alignas(ipc::kCacheLine) Area::Users {
  std::atomic<ipc::WorkerId> formatter;
  std::atomic<uint32_t> formatted_epoch;
  std::array<std::atomic<ipc::WorkerId>, ipc::kMaxWorkers> by_index;
};

std::optional<uint32_t> Area::choose_epoch(const ipc::Segment& segment, uint64_t generation,
                                           uint32_t identity) {
  Epochs& epochs = Epochs::in(segment);
  uint64_t latest = epochs.latest_generation;
  while (latest < generation && !epochs.latest_generation.compare_exchange_weak(latest, generation)) {
  }
  for (uint64_t current = epochs.current;;) {
    if (static_cast<uint32_t>(current) == identity) return Epochs::epoch_in(current);
    if (epochs.latest_generation > generation) return {};
    const uint64_t next = (uint64_t{Epochs::epoch_in(current) + 1} << 32U) | identity;
    if (epochs.current.compare_exchange_strong(current, next)) return Epochs::epoch_in(next);
  }
}

Result<std::unique_ptr<Area>> Area::map(const ipc::LocalWorker& local_worker, uint32_t epoch, ByteSize size) {
  const ipc::Region region{ipc::kCacheRegion.offset + epoch % kAreaCount * kStride,
                           size.bytes / (64 * kKiB) * (64 * kKiB)};
  Result<ipc::Window> window = local_worker.segment().map(region);
  if (!window) return window.error();
  return std::unique_ptr<Area>(new Area(local_worker, epoch, region, std::move(*window)));
}

Area::Area(const ipc::LocalWorker& local_worker, uint32_t epoch, ipc::Region region, ipc::Window window)
    : local_worker_(local_worker), epoch_(epoch), region_(region), window_(std::move(window)) {
  users().by_index[ipc::worker_index_of(local_worker_.id())] = local_worker_.id();
}

// A worker registers before it checks that the epoch is current, so none starts to use what is being erased.
Area::~Area() {
  users().by_index[ipc::worker_index_of(local_worker_.id())] = ipc::WorkerId::none;
  ipc::WorkerTable& workers = local_worker_.worker_table();
  const auto is_alive = [&workers](const std::atomic<ipc::WorkerId>& user) { return workers.is_alive(user); };
  if (is_current() ||
      std::ranges::any_of(std::span(users().by_index).first(workers.used_entries().size()), is_alive))
    return;
  (void)local_worker_.segment().erase(region_);
}

bool Area::is_current() const {
  return Epochs::epoch_in(Epochs::in(local_worker_.segment()).current) == epoch_;
}

Area::Users& Area::users() const { return window_.view<Users>(); }

std::span<std::byte> Area::memory() const {
  return {&window_.view<std::byte>(sizeof(Users)), region_.size - sizeof(Users)};
}

void Area::format_once(Callback format) {
  Users& shared = users();
  while (shared.formatted_epoch != epoch_) {
    ipc::WorkerId formatter = shared.formatter;
    if (local_worker_.worker_table().is_alive(formatter) ||
        !shared.formatter.compare_exchange_strong(formatter, local_worker_.id())) {
      // The master kills a formatter that has stalled, and must not take this worker for stalled too.
      ipc::single_writer_add(local_worker_.entry().heartbeats);
      std::this_thread::yield();
      continue;
    }
    if (const uint32_t earlier = shared.formatted_epoch; earlier != epoch_) {
      // The areas are used in turn, and one whose last user was killed has not been erased.
      if (earlier != 0) {
        (void)local_worker_.segment().erase({region_.offset + sizeof(Users), kStride - sizeof(Users)});
      }
      format();
      shared.formatted_epoch = epoch_;
    }
    shared.formatter = ipc::WorkerId::none;
  }
}

}  // namespace proxyd::cache
