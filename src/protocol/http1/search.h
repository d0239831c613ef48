#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <bit>
#include <cstdint>
#include <string_view>

#include "core/base/text.h"
#include "protocol/http/message.h"
#include "protocol/http1/scan.h"

// SIMD searches of text, a block of bytes at a time. Each instruction set has a block type, whose find()
// returns a bit for each matching byte. Code that takes the block type as a template parameter must be
// always_inline, so that it is compiled for the instruction set of its caller.
namespace proxyd::http1 {

struct Control {
  static constexpr bool matches(char c) { return is_control(c); }
};

struct NulOrNewline {
  static constexpr bool matches(char c) { return http::is_nul_or_newline(c); }
};

// What ends nearly every field name.
struct NotLetterOrHyphen {
  static constexpr bool matches(char c) { return c != '-' && (to_lower(c) < 'a' || to_lower(c) > 'z'); }
};

struct ScalarBlock {
  static constexpr size_t kSize = 1;

  template <class Wanted>
  static uint32_t find(const char* at, Wanted /*wanted*/) {
    return Wanted::matches(*at) ? 1 : 0;
  }
};

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics)
struct Sse2Block {
  static constexpr size_t kSize = 16;

  static uint32_t find(const char* at, Control /*wanted*/) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
    const __m128i low_but_tab = _mm_andnot_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\t')), low);
    return _mm_movemask_epi8(_mm_or_si128(low_but_tab, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(0x7f))));
  }

  static uint32_t find(const char* at, NulOrNewline /*wanted*/) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const __m128i newlines =
        _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')));
    return _mm_movemask_epi8(_mm_or_si128(newlines, _mm_cmpeq_epi8(bytes, _mm_setzero_si128())));
  }

  static uint32_t find(const char* at, NotLetterOrHyphen /*wanted*/) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    // Moves 'z' to the top of the signed range, so that one comparison finds the letters.
    const __m128i moved = _mm_add_epi8(_mm_or_si128(bytes, _mm_set1_epi8(0x20)), _mm_set1_epi8(0x7f - 'z'));
    const __m128i others = _mm_cmpgt_epi8(_mm_set1_epi8(0x7f - 'z' + 'a'), moved);
    return _mm_movemask_epi8(_mm_andnot_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('-')), others));
  }
};

struct Avx2Block {
  static constexpr size_t kSize = 32;

  [[gnu::target("avx2")]] static uint32_t find(const char* at, NulOrNewline /*wanted*/) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
    const __m256i newlines = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\r')),
                                             _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\n')));
    return _mm256_movemask_epi8(_mm256_or_si256(newlines, _mm256_cmpeq_epi8(bytes, _mm256_setzero_si256())));
  }
};
// NOLINTEND(portability-simd-intrinsics)

// The block type that every CPU of this architecture supports.
using BaselineBlock = Sse2Block;
#else
using BaselineBlock = ScalarBlock;
#endif

// The offset of the first matching byte at or after `from`, or the size of `text`. Never reads outside
// `text`.
template <class Block, class Wanted>
[[gnu::always_inline]] inline size_t find_first(std::string_view text, size_t from) {
  if (text.size() < Block::kSize) [[unlikely]] {
    while (from < text.size() && !Wanted::matches(text[from])) ++from;
    return from;
  }
  const size_t last_block = text.size() - Block::kSize;
  for (; from <= last_block; from += Block::kSize) {
    if (const uint32_t found = Block::find(text.data() + from, Wanted()); found != 0)
      return from + std::countr_zero(found);
  }
  // This overlaps bytes already passed, whose bits are shifted out.
  const uint64_t found = uint64_t{Block::find(text.data() + last_block, Wanted())} >> (from - last_block);
  return found != 0 ? from + std::countr_zero(found) : text.size();
}

inline bool has_control(std::string_view text) {
  return find_first<BaselineBlock, Control>(text, 0) < text.size();
}

}  // namespace proxyd::http1
