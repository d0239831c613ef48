#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "io/loop.h"
#include "io/thread_pool.h"
#include "limits/address_table.h"
#include "net/memory_budget.h"
#include "os/fd.h"

namespace proxyd::net {

// Why a spool cannot grow on disk, where an errno would stand.
inline constexpr int kOverBudget = -1;
inline constexpr int kOverClientsShare = -2;

class Spool;

// Whose per-address limit a spool's file counts against.
struct SpoolCharge {
  os::IpAddress client;
  ByteSize limit;
};

// What a worker's spools share: the folder, the disk pool, and the budgets for memory and disk.
class SpoolStore : Pinned {
 public:
  // Outlives the store while tasks use it.
  struct Disk;

  // An unlinked file, and its claim on the disk budget. Made and destroyed on the loop; read and written off
  // it.
  class File : Pinned {
   public:
    File(std::shared_ptr<Disk> disk, std::shared_ptr<const os::Fd> folder);
    ~File();

    // 0, or why it may not grow by `bytes`. What can wait gets only part of the budget, so as to leave room
    // for what cannot.
    int claim(uint64_t bytes, bool can_wait, const std::optional<SpoolCharge>& charge);
    uint64_t claimed() const { return claimed_; }
    // These block, and return 0 or an errno.
    int write(uint64_t offset, const std::vector<Slice>& pieces);
    int read(uint64_t offset, std::span<char> into) const;

   private:
    std::shared_ptr<Disk> disk_;
    std::shared_ptr<const os::Fd> folder_;
    os::Fd fd_;  // made by the first write
    uint64_t claimed_ = 0;
    limits::Permit permit_;
  };

  // The last two outlive the pool.
  SpoolStore(io::Loop& loop, io::ThreadPool& pool, ipc::Member& member, limits::AddressTable& addresses);
  ~SpoolStore();

  void configure(os::Fd folder, ByteSize memory, ByteSize disk);
  std::shared_ptr<File> make_file() { return std::make_shared<File>(disk_, folder_); }

  io::Loop& loop() const { return loop_; }
  io::ThreadPool& pool() const { return pool_; }
  MemoryBudget& memory() { return memory_; }
  // Over all workers.
  uint64_t bytes_on_disk() const;
  // Whether, with so much in use, a download's next write may be refused.
  bool is_full_for_downloads(uint64_t bytes_on_disk) const;

  // Closes something, if it can.
  std::function<bool(std::optional<ClientKey>)> free_descriptors = [](auto) { return false; };
  // Has another spool's file closed, if one may be, for a spool whose claim met this refusal.
  std::function<bool(const Spool&, int)> free_disk = [](const Spool&, int) { return false; };

 private:
  void close_retired_files();

  io::Loop& loop_;
  io::ThreadPool& pool_;
  MemoryBudget memory_;
  std::shared_ptr<const os::Fd> folder_;
  std::shared_ptr<Disk> disk_;
  Timer closer_{Callback::to<&SpoolStore::close_retired_files>(this)};
};

// How long work waits before it asks a full disk pool again.
inline constexpr Duration kFullPoolPause = std::chrono::milliseconds(10);

}  // namespace proxyd::net
