#pragma once

#include <span>

#include "core/ipc/mutex.h"
#include "services/cache/journal.h"
#include "services/cache/purge.h"
#include "services/cache/record.h"

namespace proxyd::cache {

inline constexpr size_t kBlockSize = 512;
inline constexpr size_t kPageSize = 4096;

constexpr uint64_t units_for(uint64_t bytes, size_t unit) { return (bytes + unit - 1) / unit; }

// How far the store has got with reading its folder.
enum class Phase : uint32_t {
  unseeded,  // nothing can be hashed yet
  loading,   // a response may be on disk though the index lacks it
  ready,
};

// Hands out the items of an array, from 1. Items that were never used are not touched, so take no memory.
struct FreeList {
  uint32_t first;
  uint32_t count;
  uint32_t ever_used;
};

struct TierState {
  struct Queue {
    ListHead list;
    uint64_t units;
    uint64_t count;
  };

  std::array<Queue, kPlaceCount> queues;
  uint64_t limit;  // in units
};

struct PinSlot {
  RecordIndex record;  // 0 if the slot is free
  ipc::WorkerId worker;
  uint32_t next;
  bool is_unwanted;  // the worker's clients all seem to have left
};

// Remembers that a key's response could not be shared.
struct alignas(uint64_t) Marker {
  uint32_t fingerprint;
  uint32_t until_s;
};

struct Header {
  ipc::Mutex mutex;
  // These three are read without the lock. The seed does not change once the phase has moved on.
  alignas(ipc::kCacheLine) Phase phase;
  limits::SipKey seed;
  uint64_t latest_purge;

  uint64_t latest_durable_purge;  // the greatest number that a crash cannot lose
  uint64_t first_id;              // lower ones are from earlier runs
  uint64_t last_id;
  uint64_t wanted_disk_limit;  // in pages; the tier's own limit follows it down
  uint64_t evictions;          // since they were last published
  uint32_t listed;
  Instant empty_at;  // no response is older than this; zero if the folder may have some from an earlier run
  ipc::WorkerId loader;
  bool has_disk;
  bool is_caught_up;  // see Store::awaits_purges(); this is read without the lock
  FreeList records;
  FreeList blocks;
  FreeList pins;
  ListHead dirty;
  std::array<TierState, 2> tiers;
  Journal::Log log;
  PurgeRing purges;
};

// The arrays of one store, in a mapping that starts as zeros.
struct Layout {
  // A store with a disk gives more of its memory to the index.
  Layout(std::span<std::byte> memory, bool has_disk);

  // What an entry takes of the memory, apart from its blocks.
  static size_t index_bytes_per_record();

  const Header& header;
  Journal journal;
  std::span<const Record> records;
  std::span<const RecordIndex> key_buckets;
  std::span<const ListHead> url_buckets;
  std::array<std::span<const uint32_t>, 2> ghosts;  // for each tier
  std::span<const Marker> markers;
  std::span<const PinSlot> pins;
  std::span<uint32_t> next_block;
  std::span<char> blocks;
};

// Adds a record to the end of a doubly linked list. `links_of` gives a Record's Links for that list.
template <class LinksOf>
void push_back(Layout& layout, const ListHead& list, RecordIndex index, LinksOf links_of) {
  Journal& journal = layout.journal;
  journal.edit(links_of(layout.records[index])) = {list.last, 0};
  journal.edit(list.last != 0 ? links_of(layout.records[list.last]).next : list.first) = index;
  journal.edit(list.last) = index;
}

template <class LinksOf>
void unlink(Layout& layout, const ListHead& list, RecordIndex index, LinksOf links_of) {
  Journal& journal = layout.journal;
  const auto [previous, next] = links_of(layout.records[index]);
  journal.edit(previous != 0 ? links_of(layout.records[previous]).next : list.first) = next;
  journal.edit(next != 0 ? links_of(layout.records[next]).previous : list.last) = previous;
}

}  // namespace proxyd::cache
