#include "protocol/http2/pooled_memory.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/base/recycler.h"

namespace proxyd::http2::pooled {
namespace {

// A header before each allocation, since recycle() must be told the size.
struct alignas(std::max_align_t) Prefix {
  size_t size;
};

Prefix* prefix_of(void* memory) { return static_cast<Prefix*>(memory) - 1; }

}  // namespace

void* allocate(size_t size, void* /*unused*/) {
  return new (allocate_recycled(sizeof(Prefix) + size)) Prefix{size} + 1;
}

void release(void* memory, void* /*unused*/) {
  if (memory != nullptr) recycle(prefix_of(memory), sizeof(Prefix) + prefix_of(memory)->size);
}

void* allocate_zeroed(size_t count, size_t size, void* /*unused*/) {
  return std::memset(allocate(count * size, nullptr), 0, count * size);
}

void* resize(void* memory, size_t size, void* /*unused*/) {
  void* moved = allocate(size, nullptr);
  if (memory != nullptr) std::memcpy(moved, memory, std::min(size, prefix_of(memory)->size));
  release(memory, nullptr);
  return moved;
}

}  // namespace proxyd::http2::pooled
