#include "core/base/holdings.h"

#include <utility>

namespace proxyd {

void Holding::release() {
  if (share_ != nullptr) share_->owner_.resize(*this, 0);
}

Holdings::~Holdings() {
  while (!heap_.empty()) heap_.back()->newest().release();
}

void Holdings::set(Holding& holding, ClientKey key, uint64_t amount) {
  if (amount == 0) return holding.release();
  if (holding.share_ == nullptr || holding.share_->key_ != key || &holding.share_->owner_ != this) {
    holding.release();
    const auto [entry, is_new] = shares_.try_emplace(key, *this, key);
    Share& share = entry->second;
    if (is_new) {
      share.rank_ = heap_.size();
      heap_.push_back(&share);
      round_.push_back(share);
    }
    share.holdings_.push_back(holding);
    holding.share_ = &share;
  }
  resize(holding, amount);
}

const Share* Holdings::find(ClientKey key) const {
  const auto entry = shares_.find(key);
  return entry == shares_.end() ? nullptr : &entry->second;
}

uint64_t Holdings::held_by(ClientKey key) const {
  const Share* share = find(key);
  return share != nullptr ? share->amount_ : 0;
}

void Holdings::resize(Holding& holding, uint64_t amount) {
  Share& share = *holding.share_;
  const uint64_t before = std::exchange(holding.amount_, amount);
  share.amount_ += amount - before;
  total_ += amount - before;
  if (amount == 0) {
    holding.unlink();
    holding.share_ = nullptr;
  }
  share.amount_ == 0 ? remove(share) : restore_order(share);
}

void Holdings::remove(Share& share) {
  Share& last = *heap_.back();
  swap_ranks(share, last);
  heap_.pop_back();
  if (&last != &share) restore_order(last);
  shares_.erase(ClientKey{share.key_});
}

void Holdings::restore_order(Share& share) {
  while (share.rank_ > 0 && heap_[(share.rank_ - 1) / 2]->amount_ < share.amount_)
    swap_ranks(share, *heap_[(share.rank_ - 1) / 2]);
  for (size_t child = 2 * share.rank_ + 1; child < heap_.size(); child = 2 * share.rank_ + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->amount_ > heap_[child]->amount_) ++child;
    if (heap_[child]->amount_ <= share.amount_) return;
    swap_ranks(share, *heap_[child]);
  }
}

void Holdings::swap_ranks(Share& one, Share& other) {
  std::swap(heap_[one.rank_], heap_[other.rank_]);
  std::swap(one.rank_, other.rank_);
}

}  // namespace proxyd
