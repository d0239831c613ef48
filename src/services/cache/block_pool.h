#pragma once

#include <string_view>

#include "services/cache/layout.h"

namespace proxyd::cache {

// Keeps bytes in chains of equal blocks, so that memory never fragments and a chain is freed in one step.
class BlockPool {
 public:
  // Remembers a position in one chain, so that reading on does not walk it again.
  struct Cursor {
    uint32_t block = 0;
    uint64_t block_offset = 0;
  };

  explicit BlockPool(Layout& layout) : layout_(layout) {}

  uint64_t capacity() const { return layout_.next_block.size() - 1; }
  static uint64_t needed_to_append(const Blocks& chain, size_t size) {
    return units_for(chain.size + size, kBlockSize) - units_for(chain.size, kBlockSize);
  }

  // The caller has made room. The bytes of a block are not journaled, so any release() must have been
  // committed.
  void append(const Blocks& chain, std::string_view bytes);
  void release(const Blocks& chain);

  // Needs no lock. Without it, the result is right only if the record's `block_stamp` is unchanged
  // afterwards.
  void read(const Blocks& chain, Cursor& cursor, uint64_t offset, std::span<char> into) const;

 private:
  Layout& layout_;
};

}  // namespace proxyd::cache
