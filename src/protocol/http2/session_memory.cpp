#include "protocol/http2/session_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <span>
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
  const std::span<const Word> words(pages_.get(), bytes_used_ / sizeof(Word));
  const auto is_set = [](Word word) { return word != 0; };
  std::vector<Word> packed;
  for (auto run = std::ranges::find_if(words, is_set); run != words.end();) {
    const auto end = std::find(run, words.end(), 0);
    packed.push_back(static_cast<Word>(run - words.begin()) << 32 | static_cast<Word>(end - run));
    packed.insert(packed.end(), run, end);
    run = std::find_if(end, words.end(), is_set);
  }
  packed_.assign(packed.begin(), packed.end());
  // The pages read as zeros afterwards. If this fails they keep their contents, which is just as right.
  madvise(pages_.get(), kPagesSize, MADV_DONTNEED);
}

void SessionMemory::unpack() {
  const std::vector<Word> packed = std::exchange(packed_, {});
  for (auto run = packed.begin(); run != packed.end();) {
    const Word header = *run++;
    const auto length = static_cast<uint32_t>(header);
    std::copy_n(run, length, pages_.get() + (header >> 32));
    run += length;
  }
}

}  // namespace proxyd::http2
