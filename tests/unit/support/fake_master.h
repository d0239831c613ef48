#pragma once

#include "core/ipc/worker_table.h"
#include "services/balance/backend_directory.h"
#include "services/limits/address_table.h"
#include "services/limits/rate_key_table.h"

namespace proxyd::test {

// Creates shared memory and registers workers, as the master would. This version is for tests that do not
// link the address table.
struct MinimalFakeMaster {
  MinimalFakeMaster() { balance::BackendDirectory::in(segment).format(); }

  ipc::WorkerTable& worker_table() const { return ipc::WorkerTable::in(segment); }

  ipc::WorkerId add_worker(uint32_t index) {
    const auto owner = static_cast<ipc::WorkerId>(++lives * ipc::kMaxWorkers + index);
    ipc::register_worker(worker_table(), owner, 0);
    return owner;
  }

  ipc::Segment segment = std::move(*ipc::Segment::create());
  uint32_t lives = 0;
};

// Also formats the tables of limits.
struct FakeMaster : MinimalFakeMaster {
  FakeMaster() {
    limits::AddressTable::format(segment);
    limits::RateKeyTable::format(segment);
  }
};

}  // namespace proxyd::test
