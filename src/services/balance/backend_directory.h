#pragma once

#include <array>
#include <optional>

#include "services/balance/backend_state.h"

namespace proxyd::balance {

// Maps backend names to their regions of shared memory. The directory is in shared memory too, and has its
// own lock. One store adds or removes a backend, so a worker's death leaves nothing to repair.
class BackendDirectory {
 public:
  static constexpr uint32_t kCapacity = ipc::kBackendRegion.size / kBackendStateSize;

  static BackendDirectory& in(const ipc::Segment& segment) {
    return segment.view<BackendDirectory, ipc::kDirectoryRegion>();
  }
  void format() { mutex_.format(); }

  // Maps the backend's region, creating it if needed, and attaches this worker. sweep() does not free a
  // region that a live worker is attached to.
  Result<ipc::Window> open(const ipc::LocalWorker& local_worker, std::string_view name);
  bool contains(const ipc::LocalWorker& local_worker, std::string_view name);
  BackendList list(const ipc::LocalWorker& local_worker, size_t most_names);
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
