#pragma once

#include <sys/uio.h>

#include <span>
#include <string>
#include <string_view>

#include "core/base/recycler.h"
#include "core/base/slice.h"

namespace proxyd {

// A queue of bytes held as slices. An empty chain holds no memory. Queued bytes never move, so the kernel or
// another thread may read the front while the owner appends.
class Chain {
  struct Node;

 public:
  // Walks a chain from its front. The chain must not change meanwhile.
  class Reader {
   public:
    explicit Reader(const Chain& chain) : next_(chain.first_) {}
    // The next contiguous run, cut to `most`. It is empty at the end.
    std::string_view next(size_t most);

   private:
    std::string_view run_;
    const Node* next_;
  };

  Chain() = default;
  Chain(Chain&& other) noexcept { swap(other); }
  Chain& operator=(Chain&& other) noexcept {
    Chain(std::move(other)).swap(*this);
    return *this;
  }
  ~Chain() { clear(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void append(std::string_view bytes);
  // Shares the slice's block, or copies if the slice is small or would pin much more than it uses.
  void append(Slice slice);
  // Always shares the slice's block. Use it for bytes that will be sent at once.
  void link(Slice slice);

  // Returns at least `least` contiguous bytes to write into. commit() must follow before any other change.
  std::span<char> reserve(size_t least);
  void commit(size_t count);

  // The first contiguous run. The chain must not be empty.
  std::string_view front() const { return first_->slice.view(); }
  // Fills `vectors` with the first runs, and returns how many it filled.
  size_t gather(std::span<iovec> vectors) const;
  // The contiguous run that starts at `offset`, which must be inside the chain, cut to `most`.
  Slice slice_at(size_t offset, size_t most) const;
  // Removes and returns the first run, cut to `most`.
  Slice take_front(size_t most);
  void drop_front(size_t count);
  void clear() { drop_front(size_); }

  std::string to_string() const;

 private:
  struct Node : Pooled {
    explicit Node(Slice bytes) : slice(std::move(bytes)) {}
    Slice slice;
    Node* next = nullptr;
  };

  void swap(Chain& other) noexcept;
  void push(Slice slice);
  size_t spare_size() const { return last_ != nullptr ? last_->slice.spare().size() : 0; }

  Node* first_ = nullptr;
  Node* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace proxyd
