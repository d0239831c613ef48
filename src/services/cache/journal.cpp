#include "services/cache/journal.h"

#include <cstring>

#include "core/base/check.h"

namespace proxyd::cache {
namespace {

// It follows the saved bytes, since the log is undone from its end.
struct SavedRange {
  uint64_t offset;
  uint64_t size;
};

}  // namespace

void Journal::save(const void* object, size_t size) {
  const SavedRange range{static_cast<uint64_t>(static_cast<const std::byte*>(object) - base_), size};
  const size_t end = log_.size + size + sizeof(range);
  PROXYD_CHECK(end <= log_.bytes.size());
  std::memcpy(&log_.bytes[log_.size], object, size);
  std::memcpy(&log_.bytes[log_.size + size], &range, sizeof(range));
  set_size(static_cast<uint32_t>(end));
}

void Journal::commit() {
  if (log_.size == 0) return;
  set_size(0);
  has_changed_ = true;
}

void Journal::roll_back() {
  has_changed_ = true;
  while (log_.size != 0) {
    SavedRange range{};
    std::memcpy(&range, &log_.bytes[log_.size - sizeof(range)], sizeof(range));
    const size_t start = log_.size - sizeof(range) - range.size;
    std::memcpy(base_ + range.offset, &log_.bytes[start], range.size);
    set_size(static_cast<uint32_t>(start));
  }
}

// Every store of a killed process becomes visible, so only the compiler must be kept from reordering them.
void Journal::set_size(uint32_t size) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  atomic(log_.size).store(size, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace proxyd::cache
