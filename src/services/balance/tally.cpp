#include "services/balance/tally.h"

#include <algorithm>
#include <utility>

#include "services/balance/hash.h"

namespace proxyd::balance {
namespace {

constexpr Tally::Index kFewestBuckets = 8;

}  // namespace

size_t Tally::bucket_of(FairKey key) const { return mix(key) & (buckets_ - 1U); }

Tally::Index Tally::find(FairKey key) const {
  if (keys_ == 0) return 0;
  Index index = entries_[bucket_of(key)].bucket;
  while (index != 0 && entries_[index].key != key) index = entries_[index].next;
  return index;
}

Tally::Index Tally::place_for(FairKey key) const {
  const Index index = find(key);
  return index == 0 && keys_ == kMostKeys ? kOverflow : index;
}

Tally::Index Tally::add(FairKey key) {
  Index index = place_for(key);
  if (index == kOverflow) return add_to_overflow();
  if (index == 0) index = insert(key);
  ++total_;
  ++entries_[index].count;
  restore_heap(index);
  return index;
}

Tally::Index Tally::add_to_overflow() {
  ++total_;
  ++entries_[kOverflow].count;
  return kOverflow;
}

void Tally::subtract(Index index) {
  --total_;
  const uint32_t left = --entries_[index].count;
  if (index == kOverflow) return;
  left > 0 ? restore_heap(index) : erase(index);
}

void Tally::clear() {
  total_ = entries_[kOverflow].count = 0;
  keys_ = used_ = first_free_ = buckets_ = 0;
}

Tally::Index Tally::insert(FairKey key) {
  if (keys_ == buckets_) grow_buckets();
  const Index index = first_free_ != 0 ? std::exchange(first_free_, entries_[first_free_].next)
                                       : static_cast<Index>(kOverflow + ++used_);
  entries_[index].key = key;
  entries_[index].count = 0;
  link(index);
  put_in_heap(index, keys_++);
  return index;
}

void Tally::erase(Index index) {
  Entry& entry = entries_[index];
  Index* place = &entries_[bucket_of(entry.key)].bucket;
  while (*place != index) place = &entries_[*place].next;
  *place = std::exchange(entry.next, std::exchange(first_free_, index));
  const Index last = entries_[--keys_].heap;
  if (last == index) return;
  put_in_heap(last, entry.heap_place);
  restore_heap(last);
}

void Tally::link(Index index) {
  entries_[index].next = std::exchange(entries_[bucket_of(entries_[index].key)].bucket, index);
}

void Tally::grow_buckets() {
  buckets_ = std::max(kFewestBuckets, static_cast<Index>(2 * buckets_));
  for (size_t bucket = 0; bucket < buckets_; ++bucket) entries_[bucket].bucket = 0;
  for (size_t place = 0; place < keys_; ++place) link(entries_[place].heap);
}

void Tally::put_in_heap(Index index, size_t place) {
  entries_[place].heap = index;
  entries_[index].heap_place = static_cast<Index>(place);
}

void Tally::restore_heap(Index index) {
  const auto count_in = [this](size_t place) { return count_at(entries_[place].heap); };
  const uint32_t count = count_at(index);
  size_t place = entries_[index].heap_place;
  const auto move_to = [&](size_t other) { put_in_heap(entries_[other].heap, std::exchange(place, other)); };
  while (place > 0 && count_in((place - 1) / 2) < count) move_to((place - 1) / 2);
  for (size_t child = 2 * place + 1; child < keys_; child = 2 * place + 1) {
    if (child + 1 < keys_ && count_in(child + 1) > count_in(child)) ++child;
    if (count_in(child) <= count) break;
    move_to(child);
  }
  put_in_heap(index, place);
}

}  // namespace proxyd::balance
