#include "core/base/recycler.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "core/base/sanitizer.h"
#include "core/base/units.h"

namespace proxyd {
namespace {

constexpr size_t kLargestRecycled = kUnderAsan ? 0 : 257 * kKiB;
constexpr size_t kUsualLimit = 2 * kMiB;
constexpr size_t kLargestLimit = 32 * kMiB;
constexpr size_t kStep = 16;
// malloc's chunks are multiples of kStep that include an 8-byte header, so these extra bytes cost nothing.
constexpr size_t kFreeWithEach = 8;
constexpr size_t kLargestStepped = 5 * kKiB;
constexpr size_t kCoarseStep = kKiB;
constexpr size_t kSteppedClasses = kLargestStepped / kStep + 1;

struct SizeClass {
  size_t index;
  size_t size;
};

constexpr SizeClass size_class_for(size_t size) {
  if (size <= kLargestStepped) {
    const size_t steps = (size + kStep - 1 - kFreeWithEach) / kStep;
    return {steps, steps * kStep + kFreeWithEach};
  }
  const size_t steps = (size + kCoarseStep - 1) / kCoarseStep;
  return {kSteppedClasses + steps, steps * kCoarseStep};
}

struct FreeBlock {
  FreeBlock* next;
};

// One thread's free lists. It is trivially destructible, so access needs no guard and it outlives every other
// thread-local.
struct ThreadCache {
  std::array<FreeBlock*, size_class_for(kLargestRecycled).index + 1> free_lists{};
  size_t limit = kUsualLimit;
  size_t room = kUsualLimit;

  void release() {
    for (FreeBlock*& size_class : free_lists) {
      while (size_class != nullptr) ::operator delete(std::exchange(size_class, size_class->next));
    }
    room = limit;
  }
};

constinit thread_local ThreadCache cache;

struct ReleaseAtThreadExit {
  ~ReleaseAtThreadExit() { limit_recycling(0); }
};

[[gnu::noinline]] void* allocate_fresh(size_t size) {
  static thread_local const ReleaseAtThreadExit release;
  // If the cache is full but lacks this size, it holds sizes that only earlier traffic needed.
  if (cache.room < size && cache.limit > size) cache.release();
  return ::operator new(size);
}

}  // namespace

void* allocate_recycled(size_t size) {
  if (size > kLargestRecycled) return ::operator new(size);
  const SizeClass size_class = size_class_for(size);
  FreeBlock* block = cache.free_lists[size_class.index];
  if (block == nullptr) return allocate_fresh(size_class.size);
  cache.free_lists[size_class.index] = block->next;
  cache.room += size_class.size;
  return block;
}

void limit_recycling(size_t bytes) {
  bytes = std::min(bytes, kLargestLimit);
  if (std::exchange(cache.limit, bytes) != bytes) cache.release();
}

size_t recycled_bytes() { return cache.limit - cache.room; }

void release_recycled() { cache.release(); }

void recycle(void* memory, size_t size) {
  const SizeClass size_class = size_class_for(size);
  if (size > kLargestRecycled || size_class.size >= cache.room) return ::operator delete(memory);
  cache.room -= size_class.size;
  cache.free_lists[size_class.index] = new (memory) FreeBlock{cache.free_lists[size_class.index]};
}

}  // namespace proxyd
