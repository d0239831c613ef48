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
// malloc hands out whole steps less its own header, so these bytes cost nothing.
constexpr size_t kFreeWithEach = 8;
constexpr size_t kLargestStepped = 5 * kKiB;
constexpr size_t kCoarseStep = kKiB;
constexpr size_t kSteppedShelves = kLargestStepped / kStep + 1;

struct Shelf {
  size_t index;
  size_t size;
};

constexpr Shelf shelf_for(size_t size) {
  if (size <= kLargestStepped) {
    const size_t steps = (size + kStep - 1 - kFreeWithEach) / kStep;
    return {steps, steps * kStep + kFreeWithEach};
  }
  const size_t steps = (size + kCoarseStep - 1) / kCoarseStep;
  return {kSteppedShelves + steps, steps * kCoarseStep};
}

struct Spare {
  Spare* next;
};

// Trivially destructible, so that using it needs no guard and it outlives every other thread-local.
struct Stock {
  std::array<Spare*, shelf_for(kLargestRecycled).index + 1> shelves{};
  size_t limit = kUsualLimit;
  size_t room = kUsualLimit;

  void release() {
    for (Spare*& shelf : shelves) {
      while (shelf != nullptr) ::operator delete(std::exchange(shelf, shelf->next));
    }
    room = limit;
  }
};

constinit thread_local Stock stock;

struct ReleaseAtThreadExit {
  ~ReleaseAtThreadExit() { limit_recycling(0); }
};

[[gnu::noinline]] void* allocate_fresh(size_t size) {
  static thread_local const ReleaseAtThreadExit release;
  // A stock that is full yet lacks this size holds what earlier traffic needed.
  if (stock.room < size && stock.limit > size) stock.release();
  return ::operator new(size);
}

}  // namespace

void* allocate_recycled(size_t size) {
  if (size > kLargestRecycled) return ::operator new(size);
  const Shelf shelf = shelf_for(size);
  Spare* spare = stock.shelves[shelf.index];
  if (spare == nullptr) return allocate_fresh(shelf.size);
  stock.shelves[shelf.index] = spare->next;
  stock.room += shelf.size;
  return spare;
}

void limit_recycling(size_t bytes) {
  bytes = std::min(bytes, kLargestLimit);
  if (std::exchange(stock.limit, bytes) != bytes) stock.release();
}

void recycle(void* memory, size_t size) {
  const Shelf shelf = shelf_for(size);
  if (size > kLargestRecycled || shelf.size >= stock.room) return ::operator delete(memory);
  stock.room -= shelf.size;
  stock.shelves[shelf.index] = new (memory) Spare{stock.shelves[shelf.index]};
}

}  // namespace proxyd
