#include "services/limits/shard.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace proxyd::limits {
namespace {

constexpr uint32_t kSmallest = 256;

}  // namespace

uint64_t Shard::Holding::amount_of(Count count) const {
  const auto column = static_cast<size_t>(count);
  return column < numbers.size() ? numbers[column] : bytes[column - numbers.size()];
}

void Shard::Holding::set(Count count, uint64_t amount) {
  if (const auto column = static_cast<size_t>(count); column < numbers.size()) {
    numbers[column] = static_cast<uint32_t>(amount);
  } else {
    bytes[column - numbers.size()] = amount;
  }
}

void Shard::format() {
  mutex.format();
  size = kSmallest;
}

void Shard::grow(uint64_t addresses, const ipc::WorkerTable& worker_table) {
  const auto wanted = static_cast<uint32_t>(std::bit_ceil(std::min<uint64_t>(addresses, kCapacity)));
  if (wanted <= size) return;
  const std::span<DebtSet> old_sets = std::span(debts).first(size / kWays);
  const std::vector<DebtSet> kept(old_sets.begin(), old_sets.end());
  std::ranges::fill(old_sets, DebtSet{});
  size = wanted;
  for (const DebtSet& set : kept) {
    for (const Debt& debt : set) {
      if (debt.paid_at != Instant()) debt_for(debt.key) = debt;
    }
  }
  repair(worker_table);
}

void Shard::repair(const ipc::WorkerTable& worker_table) {
  if (last_used == 0) return;  // and so no page need be touched
  std::fill_n(buckets.begin(), size, 0);
  first_free = 0;
  for (Index index = last_used; index > 0; --index) {
    Holding& holding = holdings[index];
    if (!worker_table.is_alive(holding.owner)) holding.owner = ipc::WorkerId::none;
    holding.next =
        std::exchange(holding.owner == ipc::WorkerId::none ? first_free : bucket_of(holding.key), index);
  }
}

Shard::Index Shard::add(uint64_t key, ipc::WorkerId owner, Count count, uint64_t amount, uint64_t limit) {
  uint64_t total = amount;
  Index own = 0;
  for (Index index = bucket_of(key); index != 0; index = holdings[index].next) {
    if (holdings[index].key != key) continue;
    total += holdings[index].amount_of(count);
    if (holdings[index].owner == owner) own = index;
  }
  if (total > limit) return 0;
  if (own == 0) own = make_holding(key, owner);
  if (own != 0) holdings[own].set(count, holdings[own].amount_of(count) + amount);
  return own;
}

Shard::Index Shard::make_holding(uint64_t key, ipc::WorkerId owner) {
  if (first_free == 0 && last_used + 1 == kCapacity) return 0;
  const Index index = first_free != 0 ? std::exchange(first_free, holdings[first_free].next) : ++last_used;
  holdings[index] = {.key = key, .owner = owner, .next = std::exchange(bucket_of(key), index)};
  return index;
}

void Shard::subtract(Index index, Count count, uint64_t amount) {
  Holding& holding = holdings[index];
  holding.set(count, holding.amount_of(count) - amount);
  if (holding.numbers != decltype(holding.numbers){} || holding.bytes != decltype(holding.bytes){}) return;
  Index* link = &bucket_of(holding.key);
  while (*link != index) link = &holdings[*link].next;
  *link = holding.next;
  holding.owner = ipc::WorkerId::none;
  holding.next = std::exchange(first_free, index);
}

Shard::Holder Shard::holder(uint64_t key, Count count) {
  Holder sum{key};
  uint64_t largest_part = 0;
  for (Index index = bucket_of(key); index != 0; index = holdings[index].next) {
    const uint64_t part = holdings[index].key == key ? holdings[index].amount_of(count) : 0;
    sum.amount += part;
    if (part > largest_part) sum.main_worker = holdings[index].owner;
    largest_part = std::max(largest_part, part);
  }
  return sum;
}

Shard::Holder Shard::largest_holder(Count count) {
  Holder largest;
  for (Index index = 1; index <= last_used; ++index) {
    if (holdings[index].owner == ipc::WorkerId::none || holdings[index].amount_of(count) == 0) continue;
    largest = std::ranges::max(largest, holder(holdings[index].key, count), {}, &Holder::amount);
  }
  return largest;
}

Shard::Debt& Shard::debt_for(uint64_t key) {
  DebtSet& set = debts[key & (size / kWays - 1)];
  auto* found = std::ranges::find(set, key, &Debt::key);
  return found != set.end() ? *found : *std::ranges::min_element(set, {}, &Debt::paid_at);
}

}  // namespace proxyd::limits
