#include "services/spool/disk_budget.h"

#include "services/spool/disk_claim.h"

namespace proxyd::spool {
namespace {

constexpr Duration kLargestHolderLife = std::chrono::milliseconds(10);
// The wake-up signal cannot reach a retired worker that runs as another user, so workers also poll.
constexpr Duration kPollInterval = std::chrono::seconds(1);
constexpr size_t kMostEvictionsAtOnce = 64;

}  // namespace

DiskBudget::DiskBudget(io::Loop& loop, ipc::LocalWorker& local_worker, limits::AddressTable& addresses)
    : loop_(loop), local_worker_(local_worker), addresses_(addresses) {
  local_worker.listen(wake_listener_);
}

bool DiskBudget::is_full_for_downloads(uint64_t bytes_in_use) const {
  return bytes_in_use + kBulkSize > share_of_downloads();
}

void DiskBudget::track(DiskClaim& claim) {
  if (!claim.linked()) claims_.push_back(claim);
  if (!poll_timer_.armed()) loop_.arm(poll_timer_, kPollInterval);
}

bool DiskBudget::request_eviction(const os::IpAddress& client, uint64_t bytes, Shortage shortage) {
  if (loop_.now() >= largest_expiry_) {
    largest_ = addresses_.largest_holder(limits::Count::evictable_bytes);
    largest_expiry_ = loop_.now() + kLargestHolderLife;
  }
  if (largest_.key == addresses_.key_of(client) ||
      largest_.amount <= addresses_.total(client, limits::Count::spool_bytes) + bytes)
    return false;
  ipc::WorkerEntry& entry = local_worker_.worker_table().entries[ipc::worker_index_of(largest_.main_worker)];
  entry.spool_shortage = static_cast<uint8_t>(shortage);
  &entry == &local_worker_.entry() ? handle_eviction_request() : ipc::LocalWorker::wake(entry);
  return true;
}

// An eviction request names no address and no amount, so a repeated or stale request evicts nothing extra.
void DiskBudget::handle_eviction_request() {
  if (local_worker_.entry().spool_shortage == 0) return;
  const auto shortage = static_cast<Shortage>(local_worker_.entry().spool_shortage.exchange(0));
  const auto is_short = [&](size_t evictions) {
    if (shortage == Shortage::device) return evictions == 0;
    return evictions < kMostEvictionsAtOnce && awaited() > 0 && in_use() + awaited() > limit_.bytes;
  };
  if (!is_short(0)) return;
  const uint64_t key = addresses_.largest_holder(limits::Count::evictable_bytes).key;
  for (size_t evictions = 0; is_short(evictions); ++evictions) {
    DiskClaim* claim = choose_victim(key);
    if (claim == nullptr) return;
    claim->user().evict();
  }
}

void DiskBudget::poll_for_request() {
  handle_eviction_request();
  if (!claims_.empty()) loop_.arm(poll_timer_, kPollInterval);
}

// Prefers the least needed file, and then the largest, so the fewest requests are lost.
DiskClaim* DiskBudget::choose_victim(uint64_t address_key) {
  DiskClaim* victim = nullptr;
  for (DiskClaim& claim : claims_) {
    const DiskUser::Need need = claim.user().need();
    if (claim.is_protected() || addresses_.key_of(claim.user().charge().client) != address_key) continue;
    if (victim == nullptr || need < victim->user().need() ||
        (need == victim->user().need() && claim.size() > victim->size()))
      victim = &claim;
  }
  return victim;
}

}  // namespace proxyd::spool
