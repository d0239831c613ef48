#pragma once

#include "services/cache/layout.h"

namespace proxyd::cache {

// Says which workers use each record. A pinned record is not reused, and those workers are woken when it
// changes. Each pin names its worker, so that a dead worker's pins can be dropped.
class PinTable {
 public:
  explicit PinTable(Layout& layout) : layout_(layout) {}

  bool is_full() const {
    return layout_.header.pins.first == 0 && layout_.header.pins.ever_used + 1 == layout_.pins.size();
  }
  // The table must not be full. A worker may pin a record more than once.
  void add(RecordIndex index, ipc::WorkerId worker);
  void remove(RecordIndex index, ipc::WorkerId worker);

  void set_unwanted(RecordIndex index, ipc::WorkerId worker, bool is_unwanted);
  bool is_wanted_by_others(RecordIndex index, ipc::WorkerId worker) const;

  // The slots that have ever been used, some of which are free.
  std::span<const PinSlot> slots() const { return layout_.pins.subspan(1, layout_.header.pins.ever_used); }

  template <class Function>
  void for_each_worker(RecordIndex index, Function function) const {
    for (uint32_t slot = layout_.records[index].first_pin; slot != 0; slot = layout_.pins[slot].next)
      function(layout_.pins[slot].worker);
  }

 private:
  Layout& layout_;
};

}  // namespace proxyd::cache
