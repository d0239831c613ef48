#pragma once

#include <array>
#include <optional>

#include "services/balance/layout.h"

namespace proxyd::balance {

// Says which board is whose. It lies in shared memory, and takes its own lock. A board comes and goes in one
// store, so there is never anything to repair.
class Directory {
 public:
  static constexpr uint32_t kCapacity = ipc::kBackendRegion.size / kBoardSize;

  static Directory& in(const ipc::Segment& segment) {
    return segment.view<Directory, ipc::kDirectoryRegion>();
  }
  void format() { mutex_.format(); }

  // Maps the board, made afresh if need be, and takes the member's lane in it. That keeps it from being
  // swept.
  Result<ipc::Window> open(const ipc::LocalWorker& local_worker, std::string_view name);
  bool contains(const ipc::LocalWorker& local_worker, std::string_view name);
  Listing list(const ipc::LocalWorker& local_worker, size_t most_names);
  void sweep(const ipc::LocalWorker& local_worker, const config::Config& config);

 private:
  std::optional<uint32_t> find(std::string_view name) const;
  Result<ipc::Window> create(const ipc::Segment& segment, std::string_view name);
  void remove_unless_open(const ipc::LocalWorker& local_worker, uint32_t index);

  ipc::Mutex mutex_;
  uint32_t used_;
  std::array<uint32_t, kCapacity> tags_;  // a hash of the name; 0 while free
  std::array<ShortText, kCapacity> names_;
};

}  // namespace proxyd::balance
