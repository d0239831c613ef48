#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/base/chain.h"
#include "core/base/pinned.h"
#include "core/base/sanitizer.h"

namespace proxyd {

// A bump allocator, freed all at once. It starts in a buffer that its owner supplies, and continues in pooled
// blocks.
class Arena : Pinned {
 public:
  Arena() = default;
  explicit Arena(std::span<char> room) : room_(room) {}

  // Uninitialised, and aligned for pointers.
  char* allocate(size_t size) {
    const size_t padded = (size + kAlignment - 1) & ~(kAlignment - 1);
    if (padded > room_.size()) grow(padded);
    char* memory = room_.data();
    room_ = room_.subspan(padded);
    unpoison(memory, size);
    return memory;
  }

  std::string_view copy(std::string_view text) {
    char* const memory = allocate(text.size());
    return {memory, text.copy(memory, text.size())};
  }
  // The object's destructor never runs.
  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    return *new (allocate(sizeof(T))) T(std::forward<Arguments>(arguments)...);
  }
  std::string_view join(std::initializer_list<std::string_view> parts);

  size_t overflow_size() const { return blocks_.size(); }

 private:
  static constexpr size_t kAlignment = alignof(void*);

  void grow(size_t least);

  std::span<char> room_;
  Chain blocks_;
};

// An Arena whose first `Size` bytes are part of the object.
template <size_t Size>
class InlineArena : public Arena {
 public:
  InlineArena() : Arena({reinterpret_cast<char*>(&storage_), Size}) { poison(&storage_, Size); }
  ~InlineArena() { unpoison(&storage_, Size); }

 private:
  std::array<void*, Size / sizeof(void*)> storage_;
};

}  // namespace proxyd
