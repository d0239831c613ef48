#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "core/ipc/local_worker.h"
#include "services/limits/address_table.h"

namespace proxyd::spool {

class DiskClaim;

// `buffers.disk`, which all workers share, and this worker's claims on it. When an upload finds it full, the
// address that holds most gives up its files, in whichever worker has most of them.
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
  // Over all workers.
  uint64_t in_use() const { return local_worker_.worker_table().sum(&ipc::WorkerEntry::spool_bytes); }
  // Whether, with so much in use, a download's next write may be refused.
  bool is_full_for_downloads(uint64_t bytes_in_use) const;

 private:
  friend class DiskClaim;

  // Downloads can wait, so they leave room for uploads, which cannot.
  uint64_t share_of_downloads() const { return limit_.bytes - limit_.bytes / 4; }
  uint64_t awaited() const {
    return local_worker_.worker_table().sum(&ipc::WorkerEntry::spool_bytes_awaited);
  }
  void enlist(DiskClaim& claim);
  // False unless another address can give up more than `client` would hold with `bytes` more.
  bool ask_largest_holder(const os::IpAddress& client, uint64_t bytes, Shortage shortage);
  void answer_request();
  void look_for_request();
  DiskClaim* cheapest_to_lose(uint64_t address_key);

  io::Loop& loop_;
  ipc::LocalWorker& local_worker_;
  limits::AddressTable& addresses_;
  ByteSize limit_;
  List<DiskClaim, DiskClaim> claims_;
  limits::AddressTable::Holder largest_;  // kept briefly, since finding it reads the whole table
  Instant largest_expiry_;
  ipc::WakeListener wake_listener_{Callback::to<&DiskBudget::answer_request>(this)};
  Timer next_look_{Callback::to<&DiskBudget::look_for_request>(this)};
};

}  // namespace proxyd::spool
