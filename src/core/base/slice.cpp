#include "core/base/slice.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include "core/base/check.h"
#include "core/base/recycler.h"

namespace proxyd {
namespace {

constinit thread_local size_t bytes_in_use = 0;

}  // namespace

size_t block_bytes_in_use() { return bytes_in_use; }

ExternalBytes::ExternalBytes(size_t bytes) : bytes_(bytes) { bytes_in_use += bytes_; }
ExternalBytes::~ExternalBytes() { bytes_in_use -= bytes_; }

Slice Slice::with_room(size_t room) {
  PROXYD_CHECK(room <= 2 * kGiB);
  const size_t capacity = std::bit_ceil(std::max(room, kSmallestBlock));
  bytes_in_use += capacity;
  Slice slice;
  slice.block_ =
      new (allocate_recycled(sizeof(Block) + capacity)) Block{1, static_cast<uint32_t>(capacity), 0};
  return slice;
}

Slice Slice::copy_of(std::string_view bytes) {
  Slice slice;
  slice.append(bytes);
  return slice;
}

void Slice::append(std::string_view more) {
  if (more.empty()) return;
  Slice old;  // `more` may point into it
  if (spare().size() < more.size()) {
    old = std::exchange(*this, with_room(size() + more.size()));
    std::ranges::copy(old.view(), spare().data());
    grow(old.size());
  }
  std::memcpy(bytes() + end_, more.data(), more.size());
  grow(more.size());
}

void Slice::release(Block* block) {
  bytes_in_use -= block->capacity;
  recycle(block, sizeof(Block) + block->capacity);
}

}  // namespace proxyd
