#pragma once

#include <cstddef>

#include "core/base/recycler.h"

namespace proxyd {

// Lets a standard container allocate its nodes from the thread's cache. See recycler.h.
template <class T>
struct RecyclingAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  RecyclingAllocator() = default;
  template <class Other>
  explicit RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_recycled(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) { recycle(memory, count * sizeof(T)); }
  bool operator==(const RecyclingAllocator&) const = default;
};

}  // namespace proxyd
