#pragma once

#include "core/ipc/roster.h"
#include "services/balance/directory.h"
#include "services/limits/address_table.h"

namespace proxyd::test {

// Shared memory, and the master's part in it, for tests that do not link the address table.
struct BareCrew {
  BareCrew() { balance::Directory::in(segment).format(); }

  ipc::Roster& roster() const { return ipc::Roster::in(segment); }

  ipc::Owner seat(uint32_t index) {
    const auto owner = static_cast<ipc::Owner>(++lives * ipc::kSeatCount + index);
    ipc::seat_worker(roster(), owner, 0);
    return owner;
  }

  ipc::Segment segment = std::move(*ipc::Segment::create());
  uint32_t lives = 0;
};

struct Crew : BareCrew {
  Crew() { limits::AddressTable::format(segment); }
};

}  // namespace proxyd::test
