#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/slice.h"
#include "core/io/loop.h"
#include "services/spool/memory_budget.h"

namespace proxyd::backend {

class BlockStock;

// A block of kBulkSize that a pool thread has borrowed from its worker. The block counts as the worker's
// memory throughout, so a loan that is not given back must be destroyed on the worker's loop. It may change
// threads only while it has no users.
class BlockLoan {
 public:
  BlockLoan() = default;
  BlockLoan(BlockLoan&& other) noexcept { *this = std::move(other); }
  BlockLoan& operator=(BlockLoan&& other) noexcept;
  ~BlockLoan() { write_off(); }

  explicit operator bool() const { return block_.capacity() != 0; }
  // A slice at the start of the block, which is empty until pack() is called.
  const Slice& block() const { return block_; }
  // How many slices of the block there are, apart from block().
  size_t users() const { return block_.use_count() - 1; }

  // Joins `pieces` at the start of the block. They must be all of its users, in the order of their bytes.
  // The list is left empty.
  void pack(std::vector<Slice>& pieces);
  // Returns the block to the stock. It must have no users, and must not have been written off.
  void give_back();
  // Tells the stock not to expect the block soon, so that no thread waits for it and the worker replaces it.
  void write_off();

 private:
  friend class BlockStock;

  BlockStock* stock_ = nullptr;
  bool is_expected_ = false;
  Slice block_;
};

// The blocks that a worker's pool threads may borrow. A thread borrows one only for bytes that can move at
// once, so a few blocks serve all threads, and stay in the CPU's cache. The stock is destroyed on the
// worker's loop, after its loans.
class BlockStock : Pinned {
 public:
  // Waits briefly if all blocks are out. The result is empty if none comes back.
  BlockLoan borrow();
  // Includes the blocks that are expected back.
  size_t size();
  // Only the worker may call this.
  void resize(size_t count);

 private:
  friend class BlockLoan;

  void put(Slice block);
  void stop_expecting();

  std::mutex mutex_;  // guards all that follows
  std::condition_variable changed_;
  std::vector<Slice> blocks_;
  size_t expected_ = 0;
};

// Keeps a BlockStock filled while large bodies are crossing threads and memory is free.
class BlockLender : Pinned {
 public:
  explicit BlockLender(io::Loop& loop) : loop_(loop) {}

  // Until this is called, the stock stays empty.
  void draw_on(const spool::MemoryBudget& memory) { memory_ = &memory; }
  const std::shared_ptr<BlockStock>& stock() const { return stock_; }
  // Call this when a thread has used a block, or has found none.
  void restock();

 private:
  void on_idle();

  io::Loop& loop_;
  const spool::MemoryBudget* memory_ = nullptr;
  std::shared_ptr<BlockStock> stock_ = std::make_shared<BlockStock>();  // tasks may outlive the lender
  Timer idle_{Callback::to<&BlockLender::on_idle>(this)};
};

}  // namespace proxyd::backend
