#include "services/cache/tier.h"

namespace proxyd::cache {
namespace {

constexpr uint8_t kMostUses = 3;
constexpr uint64_t kProbationShare = 10;  // one part in this many
// Bounds the time under the lock when every record has been used.
constexpr int kMostReprieves = 4096;

}  // namespace

uint64_t Tier::used() const {
  uint64_t units = 0;
  for (const TierState::Queue& each : state_.queues) units += each.units;
  return units;
}

void Tier::move(RecordIndex index, Place to) {
  const auto links_of = [this](const Record& record) -> const Links& { return record.in(id_).links; };
  Journal& journal = layout_.journal;
  const Placement& moved = placement(index);
  if (moved.place != Place::none) {
    unlink(layout_, queue(moved.place).list, index, links_of);
    journal.edit(queue(moved.place).units) -= moved.units;
    --journal.edit(queue(moved.place).count);
  }
  if (to == Place::none) {
    journal.edit(moved) = {};
    return;
  }
  journal.edit(moved.place) = to;
  push_back(layout_, queue(to).list, index, links_of);
  journal.edit(queue(to).units) += moved.units;
  ++journal.edit(queue(to).count);
}

void Tier::set_units(RecordIndex index, uint64_t units) {
  const Placement& charged = placement(index);
  layout_.journal.edit(queue(charged.place).units) += units - charged.units;
  layout_.journal.edit(charged.units) = static_cast<uint32_t>(units);
}

void Tier::admit(RecordIndex index) {
  move(index, ghost_of(index) == fingerprint_of(index) ? Place::main : Place::probation);
}

void Tier::note_use(RecordIndex index) {
  const Placement& used = placement(index);
  if (used.place != Place::none && used.uses < kMostUses) ++Journal::unlogged(used.uses);
}

RecordIndex Tier::choose_victim(Shortage shortage, uint64_t incoming) {
  for (int reprieves = 0;; ++reprieves) {
    const Place from = queue_to_shorten(shortage, incoming);
    const RecordIndex oldest = first_in(from);
    if (oldest == 0) return 0;
    const uint8_t& uses = placement(oldest).uses;
    if (uses == 0 || reprieves == kMostReprieves) {
      if (from == Place::probation) ghost_of(oldest) = fingerprint_of(oldest);
      return oldest;
    }
    --Journal::unlogged(uses);
    move(oldest, Place::main);
    layout_.journal.commit();
  }
}

// What is still arriving is new too, so it counts towards the short queue's share.
Place Tier::queue_to_shorten(Shortage shortage, uint64_t incoming) const {
  if (first_in(Place::probation) == 0) return Place::main;
  const auto amount = shortage == Shortage::units ? &TierState::Queue::units : &TierState::Queue::count;
  const uint64_t unproven = queue(Place::probation).*amount + queue(Place::filling).*amount + incoming;
  return unproven * kProbationShare >= unproven + queue(Place::main).*amount ? Place::probation : Place::main;
}

uint32_t& Tier::ghost_of(RecordIndex index) const {
  const Key& key = layout_.records[index].key;
  const std::span<const uint32_t> ghosts = layout_.ghosts[static_cast<size_t>(id_)];
  return Journal::unlogged(ghosts[(key.hash ^ key.variant) % ghosts.size()]);
}

uint32_t Tier::fingerprint_of(RecordIndex index) const {
  const Key& key = layout_.records[index].key;
  return static_cast<uint32_t>((key.hash ^ key.variant) >> 32U) | 1U;
}

}  // namespace proxyd::cache
