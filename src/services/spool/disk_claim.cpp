#include "services/spool/disk_claim.h"

#include <algorithm>
#include <utility>

namespace proxyd::spool {
namespace {

// Spooling further ahead would help the backend little, and would be wasted if the client left.
constexpr uint64_t kFurthestAhead = kGiB;

}  // namespace

int DiskClaim::grow(uint64_t bytes) {
  const uint64_t reserved = awaited_;
  stop_waiting();
  if (reserved > bytes && take(reserved, /*was_waiting=*/true) == 0) return 0;
  return take(bytes, reserved > 0);
}

int DiskClaim::take(uint64_t bytes, bool was_waiting) {
  if (is_download_ && size_ + bytes > kFurthestAhead) return kFarEnoughAhead;
  if (const int refusal = charge_address(bytes); refusal != 0) return refusal;
  // Adding first keeps two workers from both taking the last of the room.
  budget_.local_worker_.entry().spool_bytes += bytes;
  size_ += bytes;
  const uint64_t limit = is_download_ ? budget_.share_of_downloads() : budget_.limit().bytes;
  if (budget_.in_use() + (was_waiting ? 0 : budget_.awaited()) > limit) {
    shrink(bytes);
    return kOverBudget;
  }
  budget_.track(*this);
  return 0;
}

void DiskClaim::shrink(uint64_t bytes) {
  if (bytes == 0) return;
  size_ -= bytes;
  budget_.local_worker_.entry().spool_bytes -= bytes;
  permit_.give_back(bytes);
  if (is_download_) download_permit_.give_back(bytes);
  if (!is_protected_) evictable_permit_.give_back(bytes);
  if (size_ == 0) unlink();
}

void DiskClaim::forbid_eviction() {
  is_protected_ = true;
  evictable_permit_ = {};
}

void DiskClaim::release() {
  stop_waiting();
  shrink(size_);
}

int DiskClaim::charge_address(uint64_t bytes) {
  using enum limits::Count;
  limits::AddressTable& table = budget_.addresses_;
  const SpoolCharge& charge = user_.charge();
  if (!table.claim(permit_, charge.client, spool_bytes, bytes, charge.limit.bytes)) return kOverClientsShare;
  if (!is_download_ ||
      table.claim(download_permit_, charge.client, download_bytes, bytes, charge.download_limit.bytes)) {
    if (is_protected_ || table.claim(evictable_permit_, charge.client, evictable_bytes, bytes, UINT64_MAX))
      return 0;
    if (is_download_) download_permit_.give_back(bytes);
  }
  permit_.give_back(bytes);
  return kOverClientsShare;
}

bool DiskClaim::wait_for_budget(uint64_t bytes) {
  // When memory is tight, writes are small, and a wait for each would slow the upload to a trickle.
  const uint64_t reserved = std::max(bytes, std::min<uint64_t>(kMiB, budget_.limit().bytes / 32));
  awaited_ += reserved;
  budget_.local_worker_.entry().spool_bytes_awaited += reserved;
  if (budget_.request_eviction(user_.charge().client, bytes, DiskBudget::Shortage::budget)) return true;
  stop_waiting();
  return false;
}

bool DiskClaim::wait_for_device() {
  return budget_.request_eviction(user_.charge().client, 0, DiskBudget::Shortage::device);
}

void DiskClaim::stop_waiting() {
  if (awaited_ > 0) budget_.local_worker_.entry().spool_bytes_awaited -= std::exchange(awaited_, 0);
}

}  // namespace proxyd::spool
