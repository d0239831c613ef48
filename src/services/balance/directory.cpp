#include "services/balance/directory.h"

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "services/balance/hash.h"
#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

uint32_t tag_of(std::string_view name) { return static_cast<uint32_t>(stable_hash(name)) | 1U; }

ipc::Region region_of(uint32_t index) {
  return {ipc::kBackendRegion.offset + index * kBoardSize, kBoardSize};
}

void take_lane(Layout& board, ipc::WorkerId owner) {
  Lane& lane = board.lane_of(owner);
  PROXYD_CHECK(lane.owner != owner);
  for (std::atomic<uint32_t>& count : lane.lock_free) count.store(0, std::memory_order_relaxed);
  board.lanes_used = std::max(board.lanes_used.load(), ipc::worker_index_of(owner) + 1);
  lane.owner = owner;
}

}  // namespace

Result<ipc::Window> Directory::open(const ipc::LocalWorker& local_worker, std::string_view name) {
  if (name.size() > ShortText::kLongest)
    return Error{concat("a backend's name is longer than ", ShortText::kLongest, " bytes")};
  const ipc::Lock lock(mutex_, local_worker);
  const std::optional<uint32_t> index = find(name);
  Result<ipc::Window> window =
      index ? local_worker.segment().map(region_of(*index)) : create(local_worker.segment(), name);
  if (window) take_lane(window->view<Layout>(), local_worker.id());
  return window;
}

bool Directory::contains(const ipc::LocalWorker& local_worker, std::string_view name) {
  const ipc::Lock lock(mutex_, local_worker);
  return find(name).has_value();
}

Listing Directory::list(const ipc::LocalWorker& local_worker, size_t most_names) {
  Listing listing;
  const ipc::Lock lock(mutex_, local_worker);
  for (uint32_t index = 0; index < used_; ++index) {
    if (tags_[index] != 0 && ++listing.count <= most_names)
      listing.first_names.emplace_back(names_[index].view());
  }
  return listing;
}

void Directory::sweep(const ipc::LocalWorker& local_worker, const config::Config& config) {
  std::unordered_set<std::string_view> wanted;
  for (const config::Backend& backend : config.backends) wanted.insert(backend.name);
  for (uint32_t index = 0;; ++index) {
    const ipc::Lock lock(mutex_, local_worker);  // for each, so that it is never held for long
    if (index >= used_) return;
    if (tags_[index] != 0 && !wanted.contains(names_[index].view())) remove_unless_open(local_worker, index);
  }
}

std::optional<uint32_t> Directory::find(std::string_view name) const {
  const uint32_t tag = tag_of(name);
  for (uint32_t index = 0; index < used_; ++index) {
    if (tags_[index] == tag && names_[index].view() == name) return index;
  }
  return std::nullopt;
}

Result<ipc::Window> Directory::create(const ipc::Segment& segment, std::string_view name) {
  const auto index =
      static_cast<uint32_t>(std::find(tags_.begin(), tags_.begin() + used_, 0U) - tags_.begin());
  if (index == kCapacity) return Error{concat("more than ", kCapacity, " backends are in use")};
  Result<ipc::Window> window = segment.map(region_of(index));
  if (!window) return window;
  // A worker may have died while making or removing a board here.
  if (const Result<> erased = segment.erase(region_of(index)); !erased) return erased.error();
  window->view<Layout>().mutex.format();
  names_[index] = ShortText(name);
  used_ = std::max(used_, index + 1);
  publish(tags_[index], tag_of(name));
  return window;
}

void Directory::remove_unless_open(const ipc::LocalWorker& local_worker, uint32_t index) {
  const Result<ipc::Window> window = local_worker.segment().map(region_of(index));
  if (!window) return;  // the next sweep tries again
  const auto is_open = [&](const Lane& lane) { return local_worker.worker_table().is_alive(lane.owner); };
  if (std::ranges::any_of(window->view<Layout>().used_lanes(), is_open)) return;
  publish(tags_[index], 0U);
  // If this fails, the memory stays in use until the place is next taken.
  static_cast<void>(local_worker.segment().erase(region_of(index)));
}

}  // namespace proxyd::balance
