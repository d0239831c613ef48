#pragma once

#include <memory>

#include "core/base/usage_tracker.h"
#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "services/spool/disk_budget.h"
#include "services/spool/file_closer.h"
#include "services/spool/memory_budget.h"
#include "services/spool/spool_file.h"
#include "services/spool/spool_folder.h"

namespace proxyd::spool {

class Spool;

// What a worker's spools share: the folder, the disk pool, and the budgets for memory and disk.
class SpoolStore : Pinned {
 public:
  SpoolStore(io::Loop& loop, io::ThreadPool& pool, ipc::LocalWorker& local_worker,
             limits::AddressTable& addresses);

  void configure(os::Fd folder, ByteSize memory, ByteSize disk);
  // Pool tasks may keep the file beyond the store's lifetime, but it is always destroyed on the loop.
  std::shared_ptr<SpoolFile> make_file();

  io::Loop& loop() const { return loop_; }
  io::ThreadPool& pool() const { return pool_; }
  MemoryBudget& memory() { return memory_; }
  // Each client's share of the encoders' histories, whose memory counts against the budget.
  UsageTracker& histories() { return histories_; }
  DiskBudget& disk() { return disk_; }
  SpoolFolder& folder() { return folder_; }
  // The pointer is weak, since a pool task may keep a file beyond the store's lifetime.
  std::weak_ptr<FileCloser> closer() const { return closer_; }

  // Tries to free descriptors for this client by closing something else. Returns whether it did.
  std::function<bool(ClientKey)> free_descriptors = [](ClientKey) { return false; };
  // Tries to have another spool's file closed, for a spool whose claim was refused for the given reason.
  std::function<bool(const Spool&, int)> free_disk = [](const Spool&, int) { return false; };

 private:
  io::Loop& loop_;
  io::ThreadPool& pool_;
  MemoryBudget memory_;
  UsageTracker histories_;
  DiskBudget disk_;
  SpoolFolder folder_;
  std::shared_ptr<FileCloser> closer_ = std::make_shared<FileCloser>(loop_, pool_);
};

}  // namespace proxyd::spool
