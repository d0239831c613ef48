#pragma once

#include "base/slice.h"
#include "base/units.h"

namespace proxyd::net {

// How a worker's blocks stand against `buffers.memory`. The thresholds leave room for the allocator's own
// waste.
class MemoryBudget {
 public:
  // What a spool may hold however tight memory is.
  static constexpr size_t kAllowance = 2 * kKiB;

  void set_limit(ByteSize limit) { limit_ = limit; }
  ByteSize limit() const { return limit_; }
  void set_connections(size_t count) { connections_ = count; }

  // Bodies should go to disk.
  bool is_tight() const { return uses_more_than(limit_.bytes / 2); }
  // The most to read in at once.
  size_t piece_size() const { return uses_more_than(limit_.bytes / 4 * 3) ? kSmallSize : kBulkSize; }

 private:
  bool uses_more_than(uint64_t bytes) const {
    return block_bytes_in_use() > baseline_ + connections_ * kSmallSize + bytes;
  }

  ByteSize limit_ = ByteSize::unlimited();
  size_t baseline_ = block_bytes_in_use();  // the loop's receive buffers
  size_t connections_ = 0;
};

}  // namespace proxyd::net
