#include "services/cache/block_pool.h"

#include <algorithm>
#include <cstring>

namespace proxyd::cache {

// The link of a chain's last block means nothing, and nor does that of the last free block. Those are the
// only links that change, so none needs journaling.
void BlockPool::append(const Blocks& chain, std::string_view bytes) {
  Blocks& grown = layout_.journal.edit(chain);
  FreeList& free = layout_.journal.edit(layout_.header.blocks);
  while (!bytes.empty()) {
    const size_t used = grown.size % kBlockSize;
    if (used == 0) {
      const uint32_t block = free.count > 0 ? free.first : ++free.ever_used;
      PROXYD_CHECK(block <= capacity());
      if (free.count > 0 && --free.count > 0) free.first = layout_.next_block[block];
      (grown.size == 0 ? grown.first : layout_.next_block[grown.last]) = block;
      grown.last = block;
    }
    const size_t count = bytes.copy(&layout_.blocks[grown.last * kBlockSize + used], kBlockSize - used);
    bytes.remove_prefix(count);
    grown.size += static_cast<uint32_t>(count);
  }
}

void BlockPool::release(const Blocks& chain) {
  if (chain.size == 0) return;
  FreeList& free = layout_.journal.edit(layout_.header.blocks);
  layout_.next_block[chain.last] = free.first;
  free.first = chain.first;
  free.count += static_cast<uint32_t>(units_for(chain.size, kBlockSize));
  layout_.journal.edit(chain) = {};
}

void BlockPool::read(const Blocks& chain, Cursor& cursor, uint64_t offset, std::span<char> into) const {
  if (cursor.block == 0 || offset < cursor.block_offset) cursor = {chain.first, 0};
  while (!into.empty()) {
    while (offset >= cursor.block_offset + kBlockSize)
      cursor = {layout_.next_block[cursor.block], cursor.block_offset + kBlockSize};
    const char* const from = &layout_.blocks[cursor.block * kBlockSize + (offset - cursor.block_offset)];
    // Neighbouring blocks are copied together.
    const uint64_t end = offset + into.size();
    while (cursor.block_offset + kBlockSize < end && layout_.next_block[cursor.block] == cursor.block + 1)
      cursor = {cursor.block + 1, cursor.block_offset + kBlockSize};
    const size_t count = std::min(end, cursor.block_offset + kBlockSize) - offset;
    std::memcpy(into.data(), from, count);
    into = into.subspan(count);
    offset += count;
  }
}

}  // namespace proxyd::cache
