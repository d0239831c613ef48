#include "services/cache/table.h"

#include <algorithm>

#include "core/base/sanitizer.h"

namespace proxyd::cache {
namespace {

const Links& dirty_links_of(const Record& record) { return record.dirty_links; }

uint64_t blocks_of(const Record& record) {
  return units_for(record.head.size, kBlockSize) + units_for(record.body.size, kBlockSize);
}

// All of a key's responses vary by the same fields, so that one lookup can tell which those are. Otherwise a
// stale response stays until its replacement is whole, in case that breaks off.
bool replaces(const Record& later, const Record& earlier) {
  return later.key.selector != earlier.key.selector ||
         (later.key.variant == earlier.key.variant && later.state == State::complete);
}

}  // namespace

Table::Transaction::Transaction(Table& table)
    : table_(table), lock_(std::in_place, Journal::unlogged(table.header().mutex), table.local_worker_) {
  if (lock_->needs_repair()) table_.repair();
}

Table::Transaction::~Transaction() {
  table_.commit();
  if (table_.layout.journal.take_change()) table_.observer_.on_table_changed();
  lock_.reset();
  if (!table_.to_wake_.empty()) table_.wake_readers();
}

void Table::format() {
  Header& fresh = Journal::unlogged(header());
  fresh.mutex.format();
  fresh.tiers[static_cast<size_t>(TierId::memory)].limit = blocks.capacity();
}

bool Table::has_kept_blocks(RecordIndex index, const Record& snapshot) const {
  // ThreadSanitizer has no fences, and cannot see the other processes anyway.
  if constexpr (!kUnderTsan) std::atomic_thread_fence(std::memory_order_acquire);
  return Journal::atomic((*this)[index].block_stamp) == snapshot.block_stamp;
}

RecordIndex Table::add(const Key& key, uint64_t id, State state) {
  if (directory.is_crowded()) {
    Tier& fuller = disk.stored_count() >= memory.stored_count() ? disk : memory;
    if (const RecordIndex victim = fuller.choose_victim(Tier::Shortage::records, 0); victim != 0) {
      remove(victim);
      ++edit(header().evictions);
      commit();
    }
  }
  return directory.add(key, id, state);
}

// Slow readers may keep removed responses in half of a tier. Beyond that, the oldest loses its copy.
bool Table::make_room(Tier& tier, uint64_t units) {
  commit();
  const uint64_t half = tier.limit() / 2;
  if (units > 0 && tier.units_in(Place::filling) + units > half) return false;
  const auto staying = [&] {
    return tier.used() - tier.units_in(Place::doomed) - tier.units_in(Place::unlinking);
  };
  while (staying() + units > tier.limit()) {
    const RecordIndex lingering = tier.first_in(Place::lingering);
    const bool is_held_up = tier.units_in(Place::lingering) > half;
    const RecordIndex victim = is_held_up ? 0 : tier.choose_victim(Tier::Shortage::units, units);
    if (victim == 0 && lingering == 0) return false;
    if (victim != 0) evict(tier, victim);
    if (victim == 0) drop(tier, lingering);
    commit();
  }
  return true;
}

bool Table::reserve(Tier& tier, RecordIndex index, uint64_t units) {
  const Placement& placement = (*this)[index].in(tier.id());
  if (units <= placement.units) return true;
  if (!make_room(tier, units - placement.units)) return false;
  if (placement.place == Place::none) tier.move(index, Place::filling);
  tier.set_units(index, units);
  return true;
}

bool Table::append(RecordIndex index, const Blocks& chain, std::string_view bytes) {
  commit();
  if (!reserve(memory, index, blocks_of((*this)[index]) + BlockPool::needed_to_append(chain, bytes.size())))
    return false;
  blocks.append(chain, bytes);
  return true;
}

bool Table::supersede(RecordIndex index) {
  const Record& record = (*this)[index];
  for (const RecordIndex other_index : directory.all_of_key(record.key.hash)) {
    const Record& other = (*this)[other_index];
    if (other_index == index || other.state == State::pending) continue;
    if (other.id > record.id && replaces(other, record)) return false;
    if (other.id > record.id || !replaces(record, other)) continue;
    remove(other_index);
    commit();
  }
  return true;
}

void Table::remove(RecordIndex index) {
  const Record& record = (*this)[index];
  if (!record.is_listed) return;
  directory.unlist(index);
  set_dirty(index, false);
  for (Tier* tier : {&memory, &disk}) {
    if (record.in(tier->id()).is_stored()) let_linger(*tier, index);
  }
  notify(index);
  release_if_unused(index);
}

// A file that is kept for its readers must not be loaded after a restart, so the janitor spoils it for that.
void Table::let_linger(Tier& tier, RecordIndex index) {
  tier.move(index, Place::lingering);
  if (&tier == &disk && (*this)[index].first_pin != 0) set_dirty(index, true);
}

void Table::evict(Tier& tier, RecordIndex index) {
  const Record& record = (*this)[index];
  const bool has_other_copy =
      &tier == &memory ? record.in(TierId::disk).is_stored() : record.is_whole_in_memory;
  if (has_other_copy) return drop(tier, index);
  remove(index);
  ++edit(header().evictions);
}

void Table::drop(Tier& tier, RecordIndex index) {
  if (&tier == &memory) {
    drop_from_memory(index);
  } else {
    disk.move(index, Place::doomed);
    set_dirty(index, false);
  }
  notify(index);
}

void Table::drop_from_memory(RecordIndex index) {
  const Record& record = (*this)[index];
  if (record.in(TierId::memory).place == Place::none) return;
  ++Journal::atomic(record.block_stamp);
  blocks.release(record.body);
  blocks.release(record.head);
  edit(record.is_whole_in_memory) = false;
  // The file has an earlier head, which is stale and will be renewed again.
  if (record.is_dirty && record.is_listed) {
    ++edit(record.head_version);
    set_dirty(index, false);
  }
  memory.move(index, Place::none);
}

void Table::charge_for_blocks(RecordIndex index) { memory.set_units(index, blocks_of((*this)[index])); }

void Table::settle_in(Tier& tier, RecordIndex index) {
  const Record& record = (*this)[index];
  if (record.in(tier.id()).place != Place::filling) return;
  if (&tier == &memory) charge_for_blocks(index);
  if (record.is_listed) return tier.admit(index);
  let_linger(tier, index);
}

void Table::set_dirty(RecordIndex index, bool is_dirty) {
  const Record& record = (*this)[index];
  if (record.is_dirty == is_dirty || !header().has_disk) return;
  edit(record.is_dirty) = is_dirty;
  if (is_dirty) return push_back(layout, header().dirty, index, dirty_links_of);
  unlink(layout, header().dirty, index, dirty_links_of);
}

void Table::abandon(RecordIndex index, State ending) {
  const Record& record = (*this)[index];
  edit(record.state) = ending;
  edit(record.owner) = ipc::WorkerId::none;
  remove(index);
  settle_in(memory, index);
  settle_in(disk, index);
  notify(index);
}

void Table::disown_file(RecordIndex index) {
  const Record& record = (*this)[index];
  edit(record.owner) = ipc::WorkerId::none;
  const Place file = record.in(TierId::disk).place;
  if (file == Place::filling || file == Place::unlinking) disk.move(index, Place::doomed);
}

void Table::unpin(RecordIndex index, ipc::WorkerId holder) {
  pins.remove(index, holder);
  release_if_unused(index);
}

// An owner always has a pin too.
void Table::release_if_unused(RecordIndex index) {
  const Record& record = (*this)[index];
  if (record.is_listed || record.first_pin != 0) return;
  drop_from_memory(index);
  set_dirty(index, false);
  const Place file = record.in(TierId::disk).place;
  if (file == Place::lingering) disk.move(index, Place::doomed);
  if (file == Place::none) directory.free(index);
}

void Table::notify(RecordIndex index) {
  ++Journal::atomic((*this)[index].changes);
  pins.for_each_worker(index, [this](ipc::WorkerId reader) {
    if (std::ranges::find(to_wake_, reader) == to_wake_.end()) to_wake_.push_back(reader);
  });
}

void Table::repair() {
  layout.journal.roll_back();
  for (const PinSlot& slot : pins.slots()) {
    // Dropping a pin may free another of that worker's slots in place of this one.
    while (slot.record != 0 && !local_worker_.worker_table().is_alive(slot.worker)) {
      const PinSlot dead = slot;
      const Record& record = (*this)[dead.record];
      const bool is_unfinished = record.state == State::pending || record.state == State::filling;
      if (record.owner == dead.worker && is_unfinished) abandon(dead.record, State::ended);
      if (record.owner == dead.worker) disown_file(dead.record);
      unpin(dead.record, dead.worker);
      commit();
    }
  }
}

void Table::wake_readers() {
  for (const ipc::WorkerId reader : to_wake_) {
    if (reader == worker()) {
      observer_.on_pinned_record_changed();
    } else {
      ipc::LocalWorker::wake(local_worker_.worker_table().entries[ipc::worker_index_of(reader)]);
    }
  }
  to_wake_.clear();
}

}  // namespace proxyd::cache
