#pragma once

#include "services/cache/layout.h"

namespace proxyd::cache {

// Accounts for memory or for disk, and chooses what to evict from it, by S3-FIFO: a new response waits in a
// short queue, and reaches the long one only if it is used again. A scan therefore displaces only its own
// kind, and a hit changes no list.
class Tier {
 public:
  enum class Shortage : bool { units, records };

  Tier(Layout& layout, TierId id)
      : layout_(layout), id_(id), state_(layout.header.tiers[static_cast<size_t>(id)]) {}

  TierId id() const { return id_; }
  uint64_t limit() const { return state_.limit; }
  void set_limit(uint64_t units) { layout_.journal.edit(state_.limit) = units; }

  uint64_t used() const;
  uint64_t units_in(Place place) const { return queue(place).units; }
  uint64_t stored_count() const { return queue(Place::probation).count + queue(Place::main).count; }
  RecordIndex first_in(Place place) const { return queue(place).list.first; }

  // Place::none gives up the record's units.
  void move(RecordIndex index, Place to);
  void set_units(RecordIndex index, uint64_t units);
  // Moves a record to the queue that its history earns it.
  void admit(RecordIndex index);
  void note_use(RecordIndex index);
  // The stored record to evict for `incoming` more units, or 0 if there is none. It commits the journal.
  RecordIndex choose_victim(Shortage shortage, uint64_t incoming);

 private:
  const TierState::Queue& queue(Place place) const { return state_.queues[static_cast<size_t>(place)]; }
  const Placement& placement(RecordIndex index) const { return layout_.records[index].in(id_); }
  Place queue_to_shorten(Shortage shortage, uint64_t incoming) const;
  uint32_t& ghost_of(RecordIndex index) const;
  uint32_t fingerprint_of(RecordIndex index) const;

  Layout& layout_;
  TierId id_;
  const TierState& state_;
};

}  // namespace proxyd::cache
