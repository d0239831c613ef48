#include "services/balance/sizing/slot_sizer.h"

#include "services/balance/publish.h"

namespace proxyd::balance {

void SlotSizer::resize(uint32_t server) {
  Server& sized = servers_[server];
  if (!is_auto()) {
    sized.slots = context_.settings.slots.max;
    if (sized.has_auto_slots) sized.late_after.store({}, std::memory_order_relaxed);
    return;
  }
  publish(sized.has_auto_slots, true);
  table_[server].attach(sized.serial);
  sized.slots = table_[server].slots(sized.in_use(), context_);
  sized.late_after.store(table_[server].late_after(context_.now), std::memory_order_relaxed);
}

void SlotSizer::on_grant(RecordIndex index) {
  if (is_auto()) table_[context_.records[index].server].on_grant(index, context_);
}

void SlotSizer::on_release(RecordIndex index, const SlotUse& use) {
  const SlotRecord& record = context_.records[index];
  if (record.activity != Activity::uncounted)
    table_[record.server].on_release(index, is_auto() ? use : SlotUse(), context_);
}

bool SlotSizer::on_demand(uint32_t server) {
  if (!servers_[server].is_usable() || !servers_[server].is_full()) return false;
  table_[server].on_demand(context_);
  resize(server);
  return !servers_[server].is_full();
}

bool SlotSizer::wants_quick_scout(uint32_t server) {
  const Server& sized = servers_[server];
  return sized.is_usable() && sized.is_full() && sized.in_use() < context_.settings.slots.max &&
         table_[server].wants_quick_scout(context_.now);
}

bool SlotSizer::make_room(uint32_t server) { return may_grow(server) && table_[server].make_room(context_); }

bool SlotSizer::may_grow(uint32_t server) const {
  return is_auto() && !table_[server].is_saturated(context_.now) &&
         servers_[server].in_use() < context_.settings.slots.max;
}

std::optional<uint32_t> SlotSizer::capacity(uint32_t server) const {
  return is_auto() ? table_[server].capacity(context_.now) : std::nullopt;
}

void SlotSizer::clear_records(uint32_t server) {
  if (servers_[server].has_auto_slots) table_[server].clear_records();
}

void SlotSizer::restore(RecordIndex index) {
  const SlotRecord& record = context_.records[index];
  if (record.activity != Activity::uncounted) table_[record.server].restore(context_.records, index);
}

}  // namespace proxyd::balance
