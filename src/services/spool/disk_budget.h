#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "core/ipc/local_worker.h"
#include "services/limits/address_table.h"

namespace proxyd::spool {

class DiskClaim;

// The `buffers.disk` budget, which all workers share, and this worker's claims on it. When an upload finds
// the budget full, files of the address that holds most are evicted, by the worker that has most of them.
class DiskBudget : Pinned {
 public:
  enum class Shortage : uint8_t {
    none,
    budget,
    device,  // the file system is full, whatever the budget says
  };

  DiskBudget(io::Loop& loop, ipc::LocalWorker& local_worker, limits::AddressTable& addresses);

  void set_limit(ByteSize limit) { limit_ = limit; }
  ByteSize limit() const { return limit_; }
  // Summed over all workers.
  uint64_t in_use() const { return local_worker_.worker_table().sum(&ipc::WorkerEntry::spool_bytes); }
  // Whether a download's next write may be refused while `bytes_in_use` are in use.
  bool is_full_for_downloads(uint64_t bytes_in_use) const;

 private:
  friend class DiskClaim;

  // Downloads can wait, so they leave room for uploads, which cannot.
  uint64_t share_of_downloads() const { return limit_.bytes - limit_.bytes / 4; }
  uint64_t awaited() const {
    return local_worker_.worker_table().sum(&ipc::WorkerEntry::spool_bytes_awaited);
  }
  void track(DiskClaim& claim);
  // Asks for files of the largest holder to be evicted. Returns false unless that is another address, with
  // more evictable bytes than `client` would hold after adding `bytes`.
  bool request_eviction(const os::IpAddress& client, uint64_t bytes, Shortage shortage);
  void handle_eviction_request();
  void poll_for_request();
  DiskClaim* choose_victim(uint64_t address_key);

  io::Loop& loop_;
  ipc::LocalWorker& local_worker_;
  limits::AddressTable& addresses_;
  ByteSize limit_;
  List<DiskClaim, DiskClaim> claims_;
  limits::AddressTable::AddressTotal largest_;  // cached briefly, since finding it scans the whole table
  Instant largest_expiry_;
  ipc::WakeListener wake_listener_{Callback::to<&DiskBudget::handle_eviction_request>(this)};
  Timer poll_timer_{Callback::to<&DiskBudget::poll_for_request>(this)};
};

}  // namespace proxyd::spool
