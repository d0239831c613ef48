#include "services/cache/pin_table.h"

namespace proxyd::cache {

void PinTable::add(RecordIndex index, ipc::WorkerId worker) {
  PROXYD_CHECK(!is_full());
  Journal& journal = layout_.journal;
  FreeList& free = journal.edit(layout_.header.pins);
  const uint32_t slot = free.first != 0 ? free.first : ++free.ever_used;
  if (free.first != 0) free.first = layout_.pins[slot].next;
  const uint32_t& first = layout_.records[index].first_pin;
  journal.edit(layout_.pins[slot]) = {index, worker, first, false};
  journal.edit(first) = slot;
}

void PinTable::remove(RecordIndex index, ipc::WorkerId worker) {
  const uint32_t* link = &layout_.records[index].first_pin;
  while (*link != 0 && layout_.pins[*link].worker != worker) link = &layout_.pins[*link].next;
  const uint32_t slot = *link;
  PROXYD_CHECK(slot != 0);
  Journal& journal = layout_.journal;
  journal.edit(*link) = layout_.pins[slot].next;
  journal.edit(layout_.pins[slot]) = {.record = 0, .worker = {}, .next = layout_.header.pins.first};
  journal.edit(layout_.header.pins.first) = slot;
}

void PinTable::set_unwanted(RecordIndex index, ipc::WorkerId worker, bool is_unwanted) {
  for (uint32_t slot = layout_.records[index].first_pin; slot != 0; slot = layout_.pins[slot].next) {
    if (layout_.pins[slot].worker == worker)
      layout_.journal.edit(layout_.pins[slot].is_unwanted) = is_unwanted;
  }
}

bool PinTable::is_wanted_by_others(RecordIndex index, ipc::WorkerId worker) const {
  for (uint32_t slot = layout_.records[index].first_pin; slot != 0; slot = layout_.pins[slot].next) {
    if (layout_.pins[slot].worker != worker && !layout_.pins[slot].is_unwanted) return true;
  }
  return false;
}

}  // namespace proxyd::cache
