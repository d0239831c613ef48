#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/base/pinned.h"

namespace proxyd::http2 {

// The heap of one nghttp2 session. A new session allocates 25 KiB of tables and buffers, which stay almost
// all zeros and which nghttp2 has no way to free. They get pages of their own, so that an idle session can
// keep only the bytes that are not zero, and give the pages back. Later allocations use the recycler.
class SessionMemory : Pinned {
 public:
  SessionMemory();

  // These mean the same as malloc(), calloc(), realloc() and free().
  void* allocate(size_t size);
  void* allocate_zeroed(size_t count, size_t size);
  void* resize(void* memory, size_t size);
  void release(void* memory);

  // Call this once the session has been made.
  void seal() { is_sealed_ = true; }

  // Nothing that was allocated may be used from this call until wake().
  void hibernate();
  void wake() {
    if (!packed_.empty()) unpack();
  }

 private:
  using Word = uint64_t;
  struct PagesDeleter {
    void operator()(Word* pages) const;
  };

  bool is_in_pages(const void* memory) const;
  void unpack();

  std::unique_ptr<Word, PagesDeleter> pages_;
  // For each word that is not zero: a byte for its distance from the last such word, and then the word in
  // short. A longer gap is bridged with zero words.
  std::vector<uint8_t> packed_;
  uint32_t bytes_used_ = 0;
  bool is_sealed_ = false;
};

}  // namespace proxyd::http2
