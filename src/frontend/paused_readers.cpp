#include "frontend/paused_readers.h"

namespace proxyd::frontend {
namespace {

// Requests in other workers cannot call this object, so it polls for shortages.
constexpr Duration kShortagePollInterval = std::chrono::milliseconds(250);

constexpr http::Fault kPausedTooLong{http::FaultKind::client_stalled,
                                     "the client stopped reading, and others needed what it held",
                                     "clients.io_timeout"};

}  // namespace

void PausedReaders::add(PausedReader& reader) {
  if (!reader.linked()) readers_.push_back(reader);
  if (!sweep_.armed()) loop_.arm(sweep_, kShortagePollInterval);
}

bool PausedReaders::free_disk(const spool::Spool& for_spool, const std::optional<os::IpAddress>& client) {
  for (PausedReader& reader : readers_) {
    const spool::Spool& spool = reader.spool();
    if (&spool == &for_spool || spool.bytes_on_disk() == 0 || !reader.is_overdue()) continue;
    if (client && spool.charge().client != *client) continue;
    evict(reader);
    return true;
  }
  return false;
}

void PausedReaders::sweep() {
  uint64_t on_disk = spools_.disk().in_use();
  bool lacks_memory = spools_.memory().is_nearly_gone();
  // Free only one slot per sweep, because the waiting request needs time to take the freed slot.
  bool freed_slot = false;
  for (PausedReader& reader : readers_) {
    spool::Spool& spool = reader.spool();
    const uint64_t own = spool.bytes_on_disk();
    if (!reader.is_overdue()) {
      reader.unlink();
    } else if (own > 0 && on_disk > own && spools_.disk().is_full_for_downloads(on_disk)) {
      on_disk -= own;
      evict(reader);
    } else if (lacks_memory && spool.bytes_in_memory() > spool::MemoryBudget::kMinSpoolMemory &&
               !spool.may_spill()) {
      lacks_memory = false;
      evict(reader);
    } else if (!freed_slot && reader.holds_up_others()) {
      freed_slot = true;
      evict(reader);
    } else {
      spool.spill();
    }
  }
  if (!readers_.empty()) loop_.arm(sweep_, freed_slot ? kShortagePollInterval / 10 : kShortagePollInterval);
}

void PausedReaders::evict(PausedReader& reader) {
  reader.unlink();
  reader.evict(kPausedTooLong);
}

}  // namespace proxyd::frontend
