#pragma once

#include <cstddef>

namespace proxyd {

// Each thread caches a bounded amount of freed memory by size class, so steady traffic never reaches malloc.
// Builds with AddressSanitizer cache nothing, so that it can detect a use after free.
void* allocate_recycled(size_t size);
void recycle(void* memory, size_t size);
// Sets the size of the calling thread's cache.
void limit_recycling(size_t bytes);
// These two measure and free what the calling thread's cache holds.
size_t recycled_bytes();
void release_recycled();

// Gives a class `new` and `delete` operators that use the cache.
struct Pooled {
  static void* operator new(size_t size) {
    return allocate_recycled(size);
  }  // NOLINT(misc-new-delete-overloads): sized
  static void operator delete(void* memory, size_t size) { recycle(memory, size); }
};

}  // namespace proxyd
