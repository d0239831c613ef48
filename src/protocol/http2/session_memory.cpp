#include "protocol/http2/session_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "core/base/recycler.h"
#include "core/base/units.h"

namespace proxyd::http2 {
namespace {

constexpr size_t kPageSize = 4 * kKiB;
constexpr size_t kPagesSize = 7 * kPageSize;

// A header before each allocation, since recycle() must be told the size.
struct alignas(std::max_align_t) Prefix {
  size_t size;
};

Prefix* prefix_of(void* memory) { return static_cast<Prefix*>(memory) - 1; }

// Appends a mask of the word's bytes that are not zero, and then those bytes.
void pack_word(uint64_t word, std::vector<uint8_t>& packed) {
  const size_t mask_index = packed.size();
  packed.push_back(0);
  for (uint8_t bit = 1; word != 0; word >>= 8U, bit <<= 1U) {
    if (static_cast<uint8_t>(word) == 0) continue;
    packed[mask_index] |= bit;
    packed.push_back(static_cast<uint8_t>(word));
  }
}

uint64_t unpack_word(const uint8_t*& next) {
  uint64_t word = 0;
  for (unsigned mask = *next++, shift = 0; mask != 0; mask >>= 1U, shift += 8) {
    if ((mask & 1U) != 0) word |= uint64_t{*next++} << shift;
  }
  return word;
}

}  // namespace

void SessionMemory::PagesDeleter::operator()(Word* pages) const {
  ::operator delete(pages, std::align_val_t(kPageSize));
}

SessionMemory::SessionMemory()
    : pages_(static_cast<Word*>(::operator new(kPagesSize, std::align_val_t(kPageSize)))) {
  std::memset(pages_.get(), 0, kPagesSize);
}

void* SessionMemory::allocate(size_t size) {
  const size_t padded = (sizeof(Prefix) + size + sizeof(Prefix) - 1) / sizeof(Prefix) * sizeof(Prefix);
  if (is_sealed_ || padded > kPagesSize - bytes_used_)
    return new (allocate_recycled(sizeof(Prefix) + size)) Prefix{size} + 1;
  void* const start = pages_.get() + bytes_used_ / sizeof(Word);
  bytes_used_ += static_cast<uint32_t>(padded);
  return new (start) Prefix{size} + 1;
}

void* SessionMemory::allocate_zeroed(size_t count, size_t size) {
  return std::memset(allocate(count * size), 0, count * size);
}

void* SessionMemory::resize(void* memory, size_t size) {
  void* moved = allocate(size);
  if (memory != nullptr) std::memcpy(moved, memory, std::min(size, prefix_of(memory)->size));
  release(memory);
  return moved;
}

void SessionMemory::release(void* memory) {
  if (memory != nullptr && !is_in_pages(prefix_of(memory)))
    recycle(prefix_of(memory), sizeof(Prefix) + prefix_of(memory)->size);
}

bool SessionMemory::is_in_pages(const void* memory) const {
  return reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(pages_.get()) < kPagesSize;
}

void SessionMemory::hibernate() {
  // With larger pages, the kernel would round the range up and clear memory that belongs to others.
  if (!packed_.empty() || getpagesize() != kPageSize) return;
  std::vector<uint8_t> packed;
  for (size_t index = 0, previous = 0; index < bytes_used_ / sizeof(Word); ++index) {
    const Word word = pages_.get()[index];
    if (word == 0 && index - previous < UINT8_MAX) continue;
    packed.push_back(static_cast<uint8_t>(index - std::exchange(previous, index)));
    pack_word(word, packed);
  }
  packed_.assign(packed.begin(), packed.end());
  // The pages read as zeros afterwards. If this fails they keep their contents, which is just as right.
  madvise(pages_.get(), kPagesSize, MADV_DONTNEED);
}

void SessionMemory::unpack() {
  const std::vector<uint8_t> packed = std::exchange(packed_, {});
  Word* word = pages_.get();
  for (const uint8_t* next = packed.data(); next != packed.data() + packed.size();) {
    word += *next++;
    *word = unpack_word(next);
  }
}

}  // namespace proxyd::http2
