#include "core/base/usage_tracker.h"

#include <utility>

namespace proxyd {

void UsageEntry::release() {
  if (client_ != nullptr) client_->owner_.resize(*this, 0);
}

UsageTracker::~UsageTracker() {
  while (!heap_.empty()) heap_.back()->newest().release();
}

void UsageTracker::set(UsageEntry& entry, ClientKey key, uint64_t amount) {
  if (amount == 0) return entry.release();
  if (entry.client_ == nullptr || entry.client_->key_ != key || &entry.client_->owner_ != this) {
    entry.release();
    const auto [found, is_new] = clients_.try_emplace(key, *this, key);
    ClientUsage& client = found->second;
    if (is_new) {
      client.heap_index_ = heap_.size();
      heap_.push_back(&client);
      rotation_.push_back(client);
    }
    client.entries_.push_back(entry);
    entry.client_ = &client;
  }
  resize(entry, amount);
}

const ClientUsage* UsageTracker::find(ClientKey key) const {
  const auto found = clients_.find(key);
  return found == clients_.end() ? nullptr : &found->second;
}

uint64_t UsageTracker::held_by(ClientKey key) const {
  const ClientUsage* client = find(key);
  return client != nullptr ? client->amount_ : 0;
}

void UsageTracker::resize(UsageEntry& entry, uint64_t amount) {
  ClientUsage& client = *entry.client_;
  const uint64_t before = std::exchange(entry.amount_, amount);
  client.amount_ += amount - before;
  total_ += amount - before;
  if (amount == 0) {
    entry.unlink();
    entry.client_ = nullptr;
  }
  client.amount_ == 0 ? remove(client) : restore_order(client);
}

void UsageTracker::remove(ClientUsage& client) {
  ClientUsage& last = *heap_.back();
  swap_in_heap(client, last);
  heap_.pop_back();
  if (&last != &client) restore_order(last);
  clients_.erase(ClientKey{client.key_});
}

void UsageTracker::restore_order(ClientUsage& client) {
  while (client.heap_index_ > 0 && heap_[(client.heap_index_ - 1) / 2]->amount_ < client.amount_)
    swap_in_heap(client, *heap_[(client.heap_index_ - 1) / 2]);
  for (size_t child = 2 * client.heap_index_ + 1; child < heap_.size(); child = 2 * client.heap_index_ + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->amount_ > heap_[child]->amount_) ++child;
    if (heap_[child]->amount_ <= client.amount_) return;
    swap_in_heap(client, *heap_[child]);
  }
}

void UsageTracker::swap_in_heap(ClientUsage& one, ClientUsage& other) {
  std::swap(heap_[one.heap_index_], heap_[other.heap_index_]);
  std::swap(one.heap_index_, other.heap_index_);
}

}  // namespace proxyd
