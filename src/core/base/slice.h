#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "core/base/pinned.h"
#include "core/base/units.h"

namespace proxyd {

// The most that one receive, or one read of a file, brings in.
inline constexpr size_t kBulkSize = 256 * kKiB;
// A connection may always buffer this much, even when memory is short.
inline constexpr size_t kSmallSize = 4 * kKiB;

// The total size of the blocks that the calling thread's slices hold.
size_t block_bytes_in_use();

// For its lifetime, adds to block_bytes_in_use() some memory that is held for this thread outside its slices.
class ExternalBytes : Pinned {
 public:
  explicit ExternalBytes(size_t bytes);
  ~ExternalBytes();

 private:
  size_t bytes_;
};

// A run of bytes in a pooled, reference-counted block. Copies share the block, and bytes once written never
// change. A slice and its copies belong to the thread that made it. They may be lent to another thread, but
// only all together, and the last must be destroyed by the thread that made it.
class Slice {
 public:
  Slice() = default;
  // An empty slice with at least this much spare room.
  static Slice with_room(size_t room);
  static Slice copy_of(std::string_view bytes);

  Slice(const Slice& other) : block_(other.block_), begin_(other.begin_), end_(other.end_) {
    if (block_ != nullptr) ++block_->references;
  }
  Slice(Slice&& other) noexcept
      : block_(std::exchange(other.block_, nullptr)),
        begin_(std::exchange(other.begin_, 0)),
        end_(std::exchange(other.end_, 0)) {}
  Slice& operator=(Slice other) noexcept {
    std::swap(block_, other.block_);
    begin_ = other.begin_;
    end_ = other.end_;
    return *this;
  }
  ~Slice() {
    if (block_ != nullptr && --block_->references == 0) release(block_);
  }

  size_t size() const { return end_ - begin_; }
  // The size of the underlying block.
  size_t capacity() const { return block_ != nullptr ? block_->capacity : 0; }
  bool empty() const { return begin_ == end_; }
  // How many slices share the block.
  size_t use_count() const { return block_ != nullptr ? block_->references : 0; }
  bool shares_block_with(const Slice& other) const { return block_ != nullptr && block_ == other.block_; }
  std::string_view view() const {
    return empty() ? std::string_view() : std::string_view(bytes() + begin_, size());
  }

  // Room to grow in place. It is empty if another slice has written past this one's end.
  std::span<char> spare() const {
    if (block_ == nullptr || end_ != block_->written) return {};
    return {bytes() + end_, size_t{block_->capacity} - end_};
  }
  // Extends the slice by `count` bytes just written to spare().
  void grow(size_t count) { block_->written = end_ += static_cast<uint32_t>(count); }
  // Keeps the slice contiguous, by moving it to a larger block if needed.
  void append(std::string_view more);
  // Empties the slice, and makes its whole block spare. No other slice may rely on the bytes in it.
  void reset_block() { block_->written = begin_ = end_ = 0; }

  // Releases the block when the last byte is dropped.
  void drop_front(size_t count) {
    begin_ += static_cast<uint32_t>(count);
    if (empty()) *this = {};
  }
  // The first `count` bytes, at most, sharing the block.
  Slice first(size_t count) const {
    Slice front = *this;
    if (count < size()) front.end_ = begin_ + static_cast<uint32_t>(count);
    return front;
  }
  Slice take_front(size_t count) {
    Slice front = first(count);
    drop_front(front.size());
    return front;
  }

  // True if keeping this slice would pin a block of more than twice its size.
  bool is_sparse() const {
    return block_ != nullptr && block_->capacity > kSmallestBlock && size() * 2 < block_->capacity;
  }
  // Call this on bytes that may be kept for a long time.
  void shrink_to_fit() {
    if (is_sparse()) *this = copy_of(view());
  }

 private:
  static constexpr size_t kSmallestBlock = 256;

  struct alignas(16) Block {
    uint32_t references;
    uint32_t capacity;
    uint32_t written;
  };

  static void release(Block* block);
  char* bytes() const { return reinterpret_cast<char*>(block_ + 1); }

  Block* block_ = nullptr;
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
};

}  // namespace proxyd
