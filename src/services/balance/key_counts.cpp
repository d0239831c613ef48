#include "services/balance/key_counts.h"

#include <algorithm>
#include <utility>

#include "services/balance/hash.h"

namespace proxyd::balance {
namespace {

constexpr KeyCounts::Index kFewestBuckets = 8;

}  // namespace

size_t KeyCounts::bucket_of(FairKey key) const { return mix(key) & (buckets_ - 1U); }

KeyCounts::Index KeyCounts::find(FairKey key) const {
  if (keys_ == 0) return 0;
  Index index = entries_[bucket_of(key)].bucket;
  while (index != 0 && entries_[index].key != key) index = entries_[index].next;
  return index;
}

KeyCounts::Index KeyCounts::index_for(FairKey key) const {
  const Index index = find(key);
  return index == 0 && keys_ == kMostKeys ? kOverflow : index;
}

KeyCounts::Index KeyCounts::add(FairKey key) {
  Index index = index_for(key);
  if (index == kOverflow) return add_to_overflow();
  if (index == 0) index = insert(key);
  ++total_;
  ++entries_[index].count;
  restore_heap(index);
  return index;
}

KeyCounts::Index KeyCounts::add_to_overflow() {
  ++total_;
  ++entries_[kOverflow].count;
  return kOverflow;
}

void KeyCounts::subtract(Index index) {
  --total_;
  const uint32_t left = --entries_[index].count;
  if (index == kOverflow) return;
  left > 0 ? restore_heap(index) : erase(index);
}

void KeyCounts::clear() {
  total_ = entries_[kOverflow].count = 0;
  keys_ = used_ = first_free_ = buckets_ = 0;
}

KeyCounts::Index KeyCounts::insert(FairKey key) {
  if (keys_ == buckets_) grow_buckets();
  const Index index = first_free_ != 0 ? std::exchange(first_free_, entries_[first_free_].next)
                                       : static_cast<Index>(kOverflow + ++used_);
  entries_[index].key = key;
  entries_[index].count = 0;
  link(index);
  put_in_heap(index, keys_++);
  return index;
}

void KeyCounts::erase(Index index) {
  Entry& entry = entries_[index];
  Index* position = &entries_[bucket_of(entry.key)].bucket;
  while (*position != index) position = &entries_[*position].next;
  *position = std::exchange(entry.next, std::exchange(first_free_, index));
  const Index last = entries_[--keys_].heap;
  if (last == index) return;
  put_in_heap(last, entry.heap_position);
  restore_heap(last);
}

void KeyCounts::link(Index index) {
  entries_[index].next = std::exchange(entries_[bucket_of(entries_[index].key)].bucket, index);
}

void KeyCounts::grow_buckets() {
  buckets_ = std::max(kFewestBuckets, static_cast<Index>(2 * buckets_));
  for (size_t bucket = 0; bucket < buckets_; ++bucket) entries_[bucket].bucket = 0;
  for (size_t position = 0; position < keys_; ++position) link(entries_[position].heap);
}

void KeyCounts::put_in_heap(Index index, size_t position) {
  entries_[position].heap = index;
  entries_[index].heap_position = static_cast<Index>(position);
}

void KeyCounts::restore_heap(Index index) {
  const auto count_in = [this](size_t position) { return count_at(entries_[position].heap); };
  const uint32_t count = count_at(index);
  size_t position = entries_[index].heap_position;
  const auto move_to = [&](size_t other) {
    put_in_heap(entries_[other].heap, std::exchange(position, other));
  };
  while (position > 0 && count_in((position - 1) / 2) < count) move_to((position - 1) / 2);
  for (size_t child = 2 * position + 1; child < keys_; child = 2 * position + 1) {
    if (child + 1 < keys_ && count_in(child + 1) > count_in(child)) ++child;
    if (count_in(child) <= count) break;
    move_to(child);
  }
  put_in_heap(index, position);
}

}  // namespace proxyd::balance
