#include "services/cache/layout.h"

#include <algorithm>

namespace proxyd::cache {
namespace {

constexpr size_t kRecordsPerMarker = 2;
constexpr size_t kRecordsPerPin = 2;
// A ghost that outlives many fillings of its tier would take a slow scan for popular responses.
constexpr size_t kBytesPerMemoryGhost = 4 * kKiB;
constexpr size_t kMostPadding = 10 * ipc::kCacheLine;

template <class T>
std::span<T> carve(std::span<std::byte>& memory, size_t count) {
  const std::span items(reinterpret_cast<T*>(memory.data()), count);
  memory = memory.subspan(units_for(items.size_bytes(), ipc::kCacheLine) * ipc::kCacheLine);
  return items;
}

}  // namespace

size_t Layout::index_bytes_per_record() {
  return sizeof(Record) + sizeof(RecordIndex) + sizeof(ListHead) + 2 * sizeof(uint32_t) +
         sizeof(Marker) / kRecordsPerMarker + sizeof(PinSlot) / kRecordsPerPin;
}

Layout::Layout(std::span<std::byte> memory, bool has_disk)
    : header(*reinterpret_cast<const Header*>(memory.data())), journal(memory.data(), header.log) {
  const size_t size = memory.size();
  const size_t count = size / (has_disk ? 4 : 8) / index_bytes_per_record();
  carve<Header>(memory, 1);
  records = carve<const Record>(memory, count);
  key_buckets = carve<const RecordIndex>(memory, count);
  url_buckets = carve<const ListHead>(memory, count);
  ghosts = {carve<const uint32_t>(memory, std::min(count, size / kBytesPerMemoryGhost)),
            carve<const uint32_t>(memory, count)};
  markers = carve<const Marker>(memory, count / kRecordsPerMarker);
  pins = carve<const PinSlot>(memory, count / kRecordsPerPin);
  const size_t block_count = (memory.size() - kMostPadding) / (kBlockSize + sizeof(uint32_t));
  next_block = carve<uint32_t>(memory, block_count);
  blocks = carve<char>(memory, block_count * kBlockSize);
}

}  // namespace proxyd::cache
