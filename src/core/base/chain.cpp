#include "core/base/chain.h"

#include <algorithm>
#include <cstring>

#include "core/base/check.h"

namespace proxyd {
namespace {

// Below this, a copy is cheaper than one more element in a vectored write.
constexpr size_t kLargestCopied = 2 * kKiB;
constexpr size_t kLargestGrowth = 16 * kKiB;

}  // namespace

std::string_view Chain::Reader::next(size_t most) {
  for (; run_.empty() && next_ != nullptr; next_ = next_->next) run_ = next_->slice.view();
  const std::string_view front = run_.substr(0, most);
  run_.remove_prefix(front.size());
  return front;
}

void Chain::append(std::string_view bytes) {
  while (!bytes.empty()) {
    // Blocks grow with the chain, so many small appends make few nodes and a short chain wastes little.
    const size_t wanted = std::clamp(bytes.size(), std::min(size_ / 2, kLargestGrowth), kBulkSize);
    const std::span<char> room = reserve(spare_size() > 0 ? 1 : wanted);
    const size_t count = std::min(room.size(), bytes.size());
    std::memcpy(room.data(), bytes.data(), count);
    commit(count);
    bytes.remove_prefix(count);
  }
}

void Chain::append(Slice slice) {
  if (slice.size() <= kLargestCopied || slice.is_sparse()) return append(slice.view());
  push(std::move(slice));
}

void Chain::link(Slice slice) {
  if (!slice.empty()) push(std::move(slice));
}

std::span<char> Chain::reserve(size_t least) {
  if (last_ == nullptr || spare_size() < least) push(Slice::with_room(least));
  return last_->slice.spare();
}

void Chain::commit(size_t count) {
  PROXYD_CHECK(count > 0 && count <= spare_size());
  last_->slice.grow(count);
  size_ += count;
}

size_t Chain::gather(std::span<iovec> vectors) const {
  size_t count = 0;
  for (const Node* node = first_; node != nullptr && count < vectors.size(); node = node->next) {
    const std::string_view bytes = node->slice.view();
    vectors[count++] = {const_cast<char*>(bytes.data()), bytes.size()};
  }
  return count;
}

Slice Chain::slice_at(size_t offset, size_t most) const {
  PROXYD_CHECK(offset < size_);
  const Node* node = first_;
  for (; offset >= node->slice.size(); node = node->next) offset -= node->slice.size();
  Slice slice = node->slice;
  slice.drop_front(offset);
  return slice.first(most);
}

Slice Chain::take_front(size_t most) {
  if (empty()) return {};
  Slice front = first_->slice.first(most);
  drop_front(front.size());
  return front;
}

void Chain::drop_front(size_t count) {
  PROXYD_CHECK(count <= size_);
  size_ -= count;
  while (first_ != nullptr && count >= first_->slice.size()) {
    count -= first_->slice.size();
    delete std::exchange(first_, first_->next);
  }
  if (first_ == nullptr) {
    last_ = nullptr;
  } else {
    first_->slice.drop_front(count);
  }
}

std::string Chain::to_string() const {
  std::string text;
  for (const Node* node = first_; node != nullptr; node = node->next) text += node->slice.view();
  return text;
}

void Chain::swap(Chain& other) noexcept {
  std::swap(first_, other.first_);
  std::swap(last_, other.last_);
  std::swap(size_, other.size_);
}

void Chain::push(Slice slice) {
  size_ += slice.size();
  auto* node = new Node(std::move(slice));
  (last_ != nullptr ? last_->next : first_) = node;
  last_ = node;
}

}  // namespace proxyd
