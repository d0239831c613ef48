#include "handlers/backend/block_lender.h"

#include <algorithm>
#include <cstring>

#include "core/base/check.h"

namespace proxyd::backend {
namespace {

constexpr size_t kMostBlocksInStock = 8;
// The stock takes at most this fraction of `buffers.memory`.
constexpr size_t kStocksPerBudget = 8;
// Blocks come back with the worker's next turn, so this passes only if the worker is far behind.
constexpr Duration kLongestWaitForBlock = std::chrono::milliseconds(50);
constexpr Duration kIdleStockLife = std::chrono::seconds(1);

}  // namespace

BlockLoan& BlockLoan::operator=(BlockLoan&& other) noexcept {
  write_off();
  stock_ = other.stock_;
  is_expected_ = std::exchange(other.is_expected_, false);
  block_ = std::move(other.block_);
  return *this;
}

void BlockLoan::pack(std::vector<Slice>& pieces) {
  PROXYD_CHECK(users() == pieces.size());
  block_.reset_block();
  for (const Slice& piece : pieces) {
    char* const end = block_.spare().data();
    if (end != piece.view().data()) std::memmove(end, piece.view().data(), piece.size());
    block_.grow(piece.size());
  }
  pieces.clear();
}

void BlockLoan::give_back() {
  PROXYD_CHECK(users() == 0 && is_expected_);
  is_expected_ = false;
  block_.reset_block();
  stock_->put(std::move(block_));
}

void BlockLoan::write_off() {
  if (std::exchange(is_expected_, false)) stock_->stop_expecting();
}

BlockLoan BlockStock::borrow() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kLongestWaitForBlock, [this] { return !blocks_.empty() || expected_ == 0; });
  BlockLoan loan;
  if (blocks_.empty()) return loan;
  loan.stock_ = this;
  loan.is_expected_ = true;
  loan.block_ = std::move(blocks_.back());
  blocks_.pop_back();
  ++expected_;
  return loan;
}

void BlockStock::resize(size_t count) {
  std::unique_lock lock(mutex_);
  while (!blocks_.empty() && blocks_.size() + expected_ > count) blocks_.pop_back();
  blocks_.reserve(count);  // so that put() cannot throw
  size_t made = 0;
  for (; blocks_.size() + expected_ < count; ++made) blocks_.push_back(Slice::with_room(kBulkSize));
  lock.unlock();
  for (; made > 0; --made) changed_.notify_one();
}

size_t BlockStock::size() {
  const std::lock_guard lock(mutex_);
  return blocks_.size() + expected_;
}

void BlockStock::put(Slice block) {
  std::unique_lock lock(mutex_);
  blocks_.push_back(std::move(block));
  --expected_;
  lock.unlock();
  changed_.notify_one();
}

void BlockStock::stop_expecting() {
  const std::lock_guard lock(mutex_);
  if (--expected_ == 0 && blocks_.empty()) changed_.notify_all();
}

void BlockLender::restock() {
  const bool has_memory = memory_ != nullptr && memory_->piece_size() == kBulkSize;
  const uint64_t affordable = has_memory ? memory_->limit().bytes / kStocksPerBudget / kBulkSize : 0;
  stock_->resize(std::min<uint64_t>(affordable, kMostBlocksInStock));
  loop_.arm(idle_, kIdleStockLife);
}

void BlockLender::on_idle() {
  stock_->resize(0);
  if (stock_->size() > 0) loop_.arm(idle_, kIdleStockLife);
}

}  // namespace proxyd::backend
