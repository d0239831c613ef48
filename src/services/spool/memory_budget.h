#pragma once

#include <algorithm>

#include "core/base/recycler.h"
#include "core/base/slice.h"
#include "core/base/units.h"

namespace proxyd::spool {

// Compares a worker's pooled blocks with `buffers.memory`. The thresholds leave room for the allocator's
// overhead.
class MemoryBudget {
 public:
  // What a spool may hold however tight memory is.
  static constexpr size_t kMinSpoolMemory = 2 * kKiB;

  void set_limit(ByteSize limit) {
    limit_ = limit;
    limit_recycling(std::max<uint64_t>(limit.bytes / 8, 2 * kBulkSize));
  }
  ByteSize limit() const { return limit_; }
  // Sets the bytes of blocks that connections may use beyond the limit, out of the 8 KiB that each is
  // allowed.
  void set_connection_headroom(size_t bytes) { connection_headroom_ = bytes; }

  bool is_plentiful() const { return !uses_more_than(limit_.bytes / 4); }
  // When this is true, bodies should go to disk.
  bool is_tight() const { return uses_more_than(limit_.bytes / 2); }
  bool is_nearly_gone() const { return uses_more_than(limit_.bytes / 4 * 3); }
  // The most to read at once. Large reads stop before the budget is nearly gone, since heap fragmentation and
  // the recycler's cache add to what they use.
  size_t piece_size() const { return uses_more_than(limit_.bytes / 8 * 5) ? kSmallSize : kBulkSize; }

 private:
  bool uses_more_than(uint64_t bytes) const {
    return block_bytes_in_use() > baseline_ + connection_headroom_ + bytes;
  }

  ByteSize limit_ = ByteSize::unlimited();
  size_t baseline_ = block_bytes_in_use();  // the loop's receive buffers
  size_t connection_headroom_ = 0;
};

}  // namespace proxyd::spool
