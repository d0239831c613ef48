#include "services/limits/address_table.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/os/random.h"
#include "services/limits/shared_bucket.h"
#include "services/limits/token_bucket.h"

namespace proxyd::limits {
namespace {

constexpr unsigned kShardBits = 4;
constexpr size_t kShardCount = 1U << kShardBits;

uint8_t shard_of(uint64_t key) { return static_cast<uint8_t>(key >> (64 - kShardBits)); }

// A bijection, so two addresses never share a key. The daemons of a fleet must agree on it.
uint64_t mix(uint64_t bits, uint64_t secret) {
  for (int round = 0; round < 3; ++round) {
    bits = (bits ^ secret) * 0x9e3779b97f4a7c15U;
    bits ^= bits >> 32U;
    secret = std::rotl(secret, 21);
  }
  return bits;
}

}  // namespace

struct AddressTable::Layout {
  uint64_t secret;  // so that clients cannot choose addresses that collide
  std::array<Shard, kShardCount> shards;
};

// Locks a shard, and repairs it if a worker has died.
class AddressTable::Locked {
 public:
  Locked(const AddressTable& table, size_t index)
      : shard_(table.layout_.shards[index]), lock_(shard_.mutex, table.local_worker_) {
    if (lock_.needs_repair()) shard_.repair(table.local_worker_.worker_table());
  }
  Shard* operator->() const { return &shard_; }

 private:
  Shard& shard_;
  ipc::Lock lock_;
};

Permit& Permit::operator=(Permit&& other) noexcept {
  std::swap(table_, other.table_);
  std::swap(amount_, other.amount_);
  std::swap(entry_, other.entry_);
  std::swap(shard_, other.shard_);
  std::swap(count_, other.count_);
  return *this;
}

void Permit::give_back(uint64_t amount) {
  PROXYD_CHECK(amount > 0 && amount <= amount_);
  AddressTable::Locked(*table_, shard_)->subtract(entry_, count_, amount);
  amount_ -= amount;
  if (amount_ == 0) table_ = nullptr;
}

void AddressTable::format(const ipc::Segment& segment) {
  auto& layout = segment.view<Layout, ipc::kAddressRegion>();
  layout.secret = os::random_number();
  for (Shard& shard : layout.shards) shard.format();
}

AddressTable::AddressTable(const ipc::LocalWorker& local_worker)
    : local_worker_(local_worker), layout_(local_worker.segment().view<Layout, ipc::kAddressRegion>()) {}

void AddressTable::size_for(uint64_t max_connections) {
  for (size_t index = 0; index < kShardCount; ++index) {
    Locked(*this, index)->grow(2 * max_connections / kShardCount, local_worker_.worker_table());
  }
}

bool AddressTable::claim(Permit& permit, const os::IpAddress& address, Count count, uint64_t amount,
                         uint64_t limit) {
  PROXYD_CHECK(amount > 0);
  const uint64_t key = key_of(address);
  const Shard::Index entry = Locked(*this, shard_of(key))->add(key, local_worker_.id(), count, amount, limit);
  if (entry == 0) return false;
  permit.table_ = this;
  permit.amount_ += amount;
  permit.entry_ = entry;
  permit.shard_ = shard_of(key);
  permit.count_ = count;
  return true;
}

uint64_t AddressTable::total(const os::IpAddress& address, Count count) const {
  const uint64_t key = key_of(address);
  return Locked(*this, shard_of(key))->total_of(key, count).amount;
}

AddressTable::AddressTotal AddressTable::largest_holder(Count count) const {
  AddressTotal largest;
  for (size_t index = 0; index < kShardCount; ++index)
    largest =
        std::ranges::max(largest, Locked(*this, index)->largest_holder(count), {}, &AddressTotal::amount);
  return largest;
}

Duration AddressTable::check_rate(const os::IpAddress& address, uint64_t scope, const config::Rate& rate,
                                  uint32_t burst, Instant now) {
  const uint64_t key = key_of(address, scope);
  const Locked shard(*this, shard_of(key));
  return take_token(bucket_of(shard, key), rate, burst, now);
}

Duration AddressTable::check_shared_rate(uint64_t shared_key, const SharedRate& rate, Instant now) {
  const uint64_t key = mix(shared_key, layout_.secret);
  const Locked shard(*this, shard_of(key));
  return take_shared_token(bucket_of(shard, key), rate, now);
}

void AddressTable::pay_for(const Charge& charge, Instant taken_at) {
  const uint64_t key = mix(charge.key, layout_.secret);
  const Locked shard(*this, shard_of(key));
  pay(bucket_of(shard, key), charge, taken_at);
}

Instant& AddressTable::bucket_of(const Locked& shard, uint64_t key) {
  Shard::RateState& state = shard->rate_state_for(key);
  if (state.key != key) {
    if (state.full_at != Instant()) ipc::single_writer_add(local_worker_.entry().rate_evictions);
    state = {key, Instant()};
  }
  return state.full_at;
}

uint64_t AddressTable::key_of(const os::IpAddress& address, uint64_t scope) const {
  return shared_key_of(address, layout_.secret + scope);
}

uint64_t AddressTable::shared_key_of(const os::IpAddress& address, uint64_t scope) {
  uint64_t half = 0;
  std::memcpy(&half, &address.bytes()[address.is_v4() ? sizeof half : 0], sizeof half);
  return mix(le64toh(half), scope);
}

}  // namespace proxyd::limits
