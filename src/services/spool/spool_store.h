#pragma once

#include <memory>
#include <vector>

#include "core/base/holdings.h"
#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "services/spool/disk_budget.h"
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
  // Tasks may share it past the store's end, but it is destroyed on the loop.
  std::shared_ptr<SpoolFile> make_file();

  io::Loop& loop() const { return loop_; }
  io::ThreadPool& pool() const { return pool_; }
  MemoryBudget& memory() { return memory_; }
  // How many of the encoders in that memory each client has.
  Holdings& encoders() { return encoders_; }
  DiskBudget& disk() { return disk_; }
  SpoolFolder& folder() { return folder_; }

  // Closes something for that client, if it can.
  std::function<bool(ClientKey)> free_descriptors = [](ClientKey) { return false; };
  // Has another spool's file closed, if one may be, for a spool whose claim met this refusal.
  std::function<bool(const Spool&, int)> free_disk = [](const Spool&, int) { return false; };

 private:
  void retire(os::Fd file);
  void close_retired_files();

  io::Loop& loop_;
  io::ThreadPool& pool_;
  MemoryBudget memory_;
  Holdings encoders_;
  DiskBudget disk_;
  SpoolFolder folder_;
  std::vector<os::Fd> retired_;
  std::shared_ptr<SpoolStore*> self_ =
      std::make_shared<SpoolStore*>(this);  // shows files that it still lives
  Timer closer_{Callback::to<&SpoolStore::close_retired_files>(this)};
};

// How long work waits before it asks a full disk pool again.
inline constexpr Duration kFullPoolPause = std::chrono::milliseconds(10);

}  // namespace proxyd::spool
