#include "core/os/heap.h"

#include <malloc.h>

#include <cstdlib>

#include "core/base/units.h"

namespace proxyd::os {
namespace {

// Smaller blocks, such as a compressor's tables, are reused from the heap rather than mapped each time.
constexpr size_t kSmallestMappedBlock = 16 * kMiB;
constexpr size_t kMostKeptWhileBusy = kGiB;
constexpr size_t kMostKeptWhileQuiet = 512 * kKiB;
// Only freeing a block of 64 KiB or more makes glibc shorten a heap.
constexpr size_t kLargeBlock = 128 * kKiB;

// Setting these also stops glibc from raising them for good, as it does after a large config is freed.
void keep_at_end_of_heap(size_t bytes) {
  ::mallopt(M_MMAP_THRESHOLD, static_cast<int>(kSmallestMappedBlock));
  ::mallopt(M_TRIM_THRESHOLD, static_cast<int>(bytes));
}

}  // namespace

void keep_free_memory() { keep_at_end_of_heap(kMostKeptWhileBusy); }

void release_free_memory() {
  keep_at_end_of_heap(kMostKeptWhileQuiet);
  // malloc_trim() shortens only the main thread's heap, so this shortens the caller's.
  void* volatile block = std::malloc(kLargeBlock);
  std::free(block);
  ::malloc_trim(0);
}

}  // namespace proxyd::os
