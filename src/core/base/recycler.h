#pragma once

#include <cstddef>

namespace proxyd {

// Each thread keeps a bounded stock of freed memory by size, so that steady traffic never reaches malloc.
// Sanitized builds keep none, so that a use after free is seen.
void* allocate_recycled(size_t size);
void recycle(void* memory, size_t size);
// For the calling thread.
void limit_recycling(size_t bytes);

// Gives a class `new` and `delete` from that stock.
struct Pooled {
  static void* operator new(size_t size) {
    return allocate_recycled(size);
  }  // NOLINT(misc-new-delete-overloads): sized
  static void operator delete(void* memory, size_t size) { recycle(memory, size); }
};

}  // namespace proxyd
