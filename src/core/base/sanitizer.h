#pragma once

#include <cstddef>

// GCC has a macro for each sanitizer, and clang a feature.
#ifdef __has_feature
#define PROXYD_HAS_FEATURE(name) __has_feature(name)
#else
#define PROXYD_HAS_FEATURE(name) 0
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __asan_poison_memory_region(void* memory, size_t size);
extern "C" void __asan_unpoison_memory_region(void* memory, size_t size);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace proxyd {

#if defined(__SANITIZE_ADDRESS__) || PROXYD_HAS_FEATURE(address_sanitizer)
inline constexpr bool kUnderAsan = true;
#else
inline constexpr bool kUnderAsan = false;
#endif

#if defined(__SANITIZE_THREAD__) || PROXYD_HAS_FEATURE(thread_sanitizer)
inline constexpr bool kUnderTsan = true;
#else
inline constexpr bool kUnderTsan = false;
#endif

// For memory that is allocated but not yet handed out: AddressSanitizer reports any use until unpoison().
inline void poison(void* memory, size_t size) {
  if constexpr (kUnderAsan) __asan_poison_memory_region(memory, size);
}

inline void unpoison(void* memory, size_t size) {
  if constexpr (kUnderAsan) __asan_unpoison_memory_region(memory, size);
}

}  // namespace proxyd
