#include "services/limits/shard.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace proxyd::limits {
namespace {

constexpr uint32_t kSmallest = 256;

}  // namespace

uint64_t Shard::Entry::amount_of(Count count) const {
  const auto column = static_cast<size_t>(count);
  return column < small_counts.size() ? small_counts[column] : bytes[column - small_counts.size()];
}

void Shard::Entry::set(Count count, uint64_t amount) {
  if (const auto column = static_cast<size_t>(count); column < small_counts.size()) {
    small_counts[column] = static_cast<uint32_t>(amount);
  } else {
    bytes[column - small_counts.size()] = amount;
  }
}

void Shard::format() {
  mutex.format();
  size = kSmallest;
}

void Shard::grow(uint64_t addresses, const ipc::WorkerTable& worker_table) {
  const auto wanted = static_cast<uint32_t>(std::bit_ceil(std::min<uint64_t>(addresses, kCapacity)));
  if (wanted <= size) return;
  const std::span<RateSet> old_sets = std::span(rates).first(size / kWays);
  const std::vector<RateSet> kept(old_sets.begin(), old_sets.end());
  std::ranges::fill(old_sets, RateSet{});
  size = wanted;
  for (const RateSet& set : kept) {
    for (const RateState& state : set) {
      if (state.full_at != Instant()) rate_state_for(state.key) = state;
    }
  }
  repair(worker_table);
}

void Shard::repair(const ipc::WorkerTable& worker_table) {
  if (last_used == 0) return;  // avoids touching any page
  std::fill_n(buckets.begin(), size, 0);
  first_free = 0;
  for (Index index = last_used; index > 0; --index) {
    Entry& entry = entries[index];
    if (!worker_table.is_alive(entry.owner)) entry.owner = ipc::WorkerId::none;
    entry.next = std::exchange(entry.owner == ipc::WorkerId::none ? first_free : bucket_of(entry.key), index);
  }
}

Shard::Index Shard::add(uint64_t key, ipc::WorkerId owner, Count count, uint64_t amount, uint64_t limit) {
  uint64_t total = amount;
  Index own = 0;
  for (Index index = bucket_of(key); index != 0; index = entries[index].next) {
    if (entries[index].key != key) continue;
    total += entries[index].amount_of(count);
    if (entries[index].owner == owner) own = index;
  }
  if (total > limit) return 0;
  if (own == 0) own = make_entry(key, owner);
  if (own != 0) entries[own].set(count, entries[own].amount_of(count) + amount);
  return own;
}

Shard::Index Shard::make_entry(uint64_t key, ipc::WorkerId owner) {
  if (first_free == 0 && last_used + 1 == kCapacity) return 0;
  const Index index = first_free != 0 ? std::exchange(first_free, entries[first_free].next) : ++last_used;
  entries[index] = {.key = key, .owner = owner, .next = std::exchange(bucket_of(key), index)};
  return index;
}

void Shard::subtract(Index index, Count count, uint64_t amount) {
  Entry& entry = entries[index];
  entry.set(count, entry.amount_of(count) - amount);
  if (entry.small_counts != decltype(entry.small_counts){} || entry.bytes != decltype(entry.bytes){}) return;
  Index* link = &bucket_of(entry.key);
  while (*link != index) link = &entries[*link].next;
  *link = entry.next;
  entry.owner = ipc::WorkerId::none;
  entry.next = std::exchange(first_free, index);
}

Shard::AddressTotal Shard::total_of(uint64_t key, Count count) {
  AddressTotal sum{key};
  uint64_t largest_part = 0;
  for (Index index = bucket_of(key); index != 0; index = entries[index].next) {
    const uint64_t part = entries[index].key == key ? entries[index].amount_of(count) : 0;
    sum.amount += part;
    if (part > largest_part) sum.main_worker = entries[index].owner;
    largest_part = std::max(largest_part, part);
  }
  return sum;
}

Shard::AddressTotal Shard::largest_holder(Count count) {
  AddressTotal largest;
  for (Index index = 1; index <= last_used; ++index) {
    if (entries[index].owner == ipc::WorkerId::none || entries[index].amount_of(count) == 0) continue;
    largest = std::ranges::max(largest, total_of(entries[index].key, count), {}, &AddressTotal::amount);
  }
  return largest;
}

Shard::RateState& Shard::rate_state_for(uint64_t key) {
  RateSet& set = rates[key & (size / kWays - 1)];
  auto* found = std::ranges::find(set, key, &RateState::key);
  return found != set.end() ? *found : *std::ranges::min_element(set, {}, &RateState::full_at);
}

}  // namespace proxyd::limits
