#pragma once

#include "services/balance/server_table.h"
#include "services/balance/sizing/auto_slots.h"

namespace proxyd::balance {

// Keeps Server::slots in step with the settings, and with `slots: auto` tells each server's AutoSlots what
// happens. It is a view, for use under the backend's lock. With other settings it touches no AutoSlots.
class SlotSizer {
 public:
  using Table = std::array<AutoSlots, kMostServers>;  // by the server's index

  SlotSizer(ServerTable& servers, Table& table, const AutoSlots::Context& context)
      : servers_(servers), table_(table), context_(context) {}

  // Sets the server's slots. The caller must then grant any that are free.
  void resize(uint32_t server);
  void on_grant(RecordIndex index);
  void on_release(RecordIndex index, const SlotUse& use);
  // Returns true if the server has a free slot now.
  bool on_demand(uint32_t server);
  // Whether one waiter that has_quick_target() should go now, though the server is full.
  bool wants_quick_scout(uint32_t server);
  bool has_quick_target(uint32_t server, const SlotRecord& record) const {
    return table_[server].is_quick(record.slot_request.target, context_.now);
  }
  // Gives one more slot to a server that shows no sign of saturation, within the bounds.
  bool make_room(uint32_t server);

  // Whether the server may yet turn out to take more requests than it has slots.
  bool may_grow(uint32_t server) const;
  std::optional<uint32_t> capacity(uint32_t server) const;

  // To rebuild, clear every server, and then restore each granted record.
  void clear_records(uint32_t server);
  void restore(RecordIndex index);

 private:
  bool is_auto() const { return context_.settings.slots.is_auto; }

  ServerTable& servers_;
  Table& table_;
  AutoSlots::Context context_;
};

}  // namespace proxyd::balance
