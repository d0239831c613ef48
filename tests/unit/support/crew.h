#pragma once

#include "ipc/roster.h"
#include "limits/address_table.h"

namespace proxyd::test {

// Shared memory, and the master's part in it.
struct Crew {
  Crew() { limits::AddressTable::format(segment); }

  ipc::Roster& roster() const { return ipc::Roster::in(segment); }

  ipc::Owner seat(uint32_t index) {
    const auto owner = static_cast<ipc::Owner>(++lives * ipc::kSeatCount + index);
    ipc::seat_worker(roster(), owner, 0);
    return owner;
  }

  ipc::Segment segment = std::move(*ipc::Segment::create());
  uint32_t lives = 0;
};

}  // namespace proxyd::test
