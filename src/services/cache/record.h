#pragma once

#include <array>
#include <cstdint>

#include "core/base/units.h"
#include "core/ipc/worker_table.h"

namespace proxyd::cache {

// Zero stands for no record, so that zeroed memory is an empty store.
using RecordIndex = uint32_t;

// What a response is found by. The hashes are keyed, so a client cannot choose them.
struct Key {
  bool has_variant_of(const Key& other) const {
    return selector == other.selector && variant == other.variant;
  }

  uint64_t hash = 0;
  uint64_t url = 0;       // from Url::hash()
  uint64_t variant = 0;   // of the request's values for the fields that Vary names
  uint32_t selector = 0;  // of those names; 0 if there are none, or if they are not known yet
};

struct Links {
  RecordIndex previous = 0;
  RecordIndex next = 0;
};

struct ListHead {
  RecordIndex first = 0;
  RecordIndex last = 0;
};

inline constexpr uint64_t kLargestChain = kGiB;

// Bytes in a chain of memory blocks. The size, and no terminator, says where the chain ends.
struct Blocks {
  uint32_t first = 0;
  uint32_t last = 0;
  uint32_t size = 0;
};

// How much of a body is in its file. The last chunk may be partial, and then has its checksum here.
struct FileExtent {
  uint64_t size = 0;
  uint32_t tail_checksum = 0;
};

enum class TierId : uint8_t { memory, disk };

// Which of a tier's lists has a record.
enum class Place : uint8_t {
  none,
  filling,    // its owner is writing it
  probation,  // stored, and evicted first
  main,       // stored, and used again since
  lingering,  // removed, but someone is still reading it
  doomed,     // its file is to be deleted
  unlinking,  // its owner is deleting the file
};
inline constexpr size_t kPlaceCount = static_cast<size_t>(Place::unlinking) + 1;

struct Placement {
  bool is_stored() const { return place == Place::probation || place == Place::main; }

  Links links;
  uint32_t units = 0;  // blocks of memory, or pages of disk
  Place place = Place::none;
  uint8_t uses = 0;
};

enum class State : uint8_t {
  unused,
  pending,  // a request is on its way to the backend, and others may wait for it
  filling,  // the head is here, and the body is arriving
  complete,
  // There will be no complete response under this record.
  answered,  // the response renewed another, or could not be stored
  failed,    // the backend failed
  ended,     // the request was given up
};

// One response, or the claim to fetch one. Its head is bytes that only the handler reads.
struct Record {
  const Placement& in(TierId tier) const { return placements[static_cast<size_t>(tier)]; }
  bool has_response() const { return state == State::complete || (state == State::filling && !is_solitary); }
  bool has_readable_file() const {
    const Placement& disk = in(TierId::disk);
    return disk.is_stored() || disk.place == Place::lingering ||
           (disk.place == Place::filling && state == State::filling);
  }

  Key key;
  uint64_t id = 0;              // greater for a later claim, across restarts too
  uint64_t purges_checked = 0;  // no purge up to this number names it
  FileExtent file;              // once it is complete, the size is the body's, with or without a file
  Blocks head;
  Blocks body;  // all of it, or its start
  std::array<Placement, 2> placements;
  Links url_links;
  Links dirty_links;
  RecordIndex next = 0;  // with the same bucket of keys, or among the free records
  uint32_t first_pin = 0;
  ipc::WorkerId owner{};      // the worker that is filling it, or is writing or deleting its file
  uint32_t head_version = 0;  // changes when a 304 renews it
  uint32_t verified = 0;      // the fingerprint of the file when it was last checked whole
  uint32_t claimed_at_ms = 0;
  // These two only grow, also when the record is reused, and are read without the lock.
  uint32_t block_stamp = 0;  // changes before its blocks are reused
  uint32_t changes = 0;      // changes when its readers have something to see
  State state = State::unused;
  bool is_listed = false;    // lookups find it
  bool is_joinable = false;  // other requests may wait for this claim
  bool is_solitary = false;  // its key has proved uncacheable, so nobody follows it
  bool is_whole_in_memory = false;
  bool is_dirty = false;  // its file must be written, given a new head, or spoilt
};

// Identifies a response as a lookup saw it.
struct Version {
  static Version of(RecordIndex index, const Record& record) {
    return {record.id, index, record.head_version};
  }
  bool operator==(const Version&) const = default;

  uint64_t id = 0;
  RecordIndex index = 0;
  uint32_t head = 0;
};

}  // namespace proxyd::cache
