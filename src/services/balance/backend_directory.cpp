#include "services/balance/backend_directory.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "services/balance/hash.h"
#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

uint32_t tag_of(std::string_view name) { return static_cast<uint32_t>(stable_hash(name)) | 1U; }

ipc::Region region_of(uint32_t index) {
  return {ipc::kBackendRegion.offset + index * kBackendStateSize, kBackendStateSize};
}

void attach_worker(BackendState& shared, ipc::WorkerId owner) {
  PerWorker& worker = shared.worker_of(owner);
  PROXYD_CHECK(worker.owner != owner);
  for (std::atomic<uint32_t>& count : worker.lock_free) count.store(0, std::memory_order_relaxed);
  shared.workers_used = std::max(shared.workers_used.load(), ipc::worker_index_of(owner) + 1);
  worker.owner = owner;
}

}  // namespace

Result<ipc::Window> BackendDirectory::open(const ipc::LocalWorker& local_worker, std::string_view name) {
  if (name.size() > ShortText::kLongest)
    return Error{concat("a backend's name is longer than ", ShortText::kLongest, " bytes")};
  const ipc::Lock lock(mutex_, local_worker);
  const std::optional<uint32_t> index = find(name);
  Result<ipc::Window> window =
      index ? local_worker.segment().map(region_of(*index)) : create(local_worker.segment(), name);
  if (window) attach_worker(window->view<BackendState>(), local_worker.id());
  return window;
}

bool BackendDirectory::contains(const ipc::LocalWorker& local_worker, std::string_view name) {
  const ipc::Lock lock(mutex_, local_worker);
  return find(name).has_value();
}

BackendList BackendDirectory::list(const ipc::LocalWorker& local_worker, size_t most_names) {
  BackendList listing;
  const ipc::Lock lock(mutex_, local_worker);
  for (uint32_t index = 0; index < used_; ++index) {
    if (tags_[index] != 0 && ++listing.count <= most_names)
      listing.first_names.emplace_back(names_[index].view());
  }
  return listing;
}

void BackendDirectory::sweep(const ipc::LocalWorker& local_worker, const config::Config& config) {
  std::unordered_set<std::string_view> wanted;
  for (const config::Backend& backend : config.backends) wanted.insert(backend.name);
  for (uint32_t index = 0;; ++index) {
    const ipc::Lock lock(mutex_, local_worker);  // locked for each entry, so the lock is held only briefly
    if (index >= used_) return;
    if (tags_[index] != 0 && !wanted.contains(names_[index].view())) remove_unless_open(local_worker, index);
  }
}

std::optional<uint32_t> BackendDirectory::find(std::string_view name) const {
  const uint32_t tag = tag_of(name);
  for (uint32_t index = 0; index < used_; ++index) {
    if (tags_[index] == tag && names_[index].view() == name) return index;
  }
  return std::nullopt;
}

Result<ipc::Window> BackendDirectory::create(const ipc::Segment& segment, std::string_view name) {
  const auto index =
      static_cast<uint32_t>(std::find(tags_.begin(), tags_.begin() + used_, 0U) - tags_.begin());
  if (index == kCapacity) return Error{concat("more than ", kCapacity, " backends are in use")};
  Result<ipc::Window> window = segment.map(region_of(index));
  if (!window) return window;
  // A worker may have died while creating or removing a backend here.
  if (const Result<> erased = segment.erase(region_of(index)); !erased) return erased.error();
  window->view<BackendState>().mutex.format();
  names_[index] = ShortText(name);
  used_ = std::max(used_, index + 1);
  publish(tags_[index], tag_of(name));
  return window;
}

void BackendDirectory::remove_unless_open(const ipc::LocalWorker& local_worker, uint32_t index) {
  const Result<ipc::Window> window = local_worker.segment().map(region_of(index));
  if (!window) return;  // the next sweep tries again
  const auto is_open = [&](const PerWorker& worker) {
    return local_worker.worker_table().is_alive(worker.owner);
  };
  if (std::ranges::any_of(window->view<BackendState>().used_workers(), is_open)) return;
  publish(tags_[index], 0U);
  // If this fails, the memory stays in use until the region is reused.
  static_cast<void>(local_worker.segment().erase(region_of(index)));
}

}  // namespace proxyd::balance
