#pragma once

#include <memory>
#include <span>

#include "core/ipc/local_worker.h"

namespace proxyd::cache {

// The part of the segment that one store has. A reload that changes the store's size or folder starts a new
// epoch, with a new area, while the old one serves the requests that were using it.
class Area : Pinned {
 public:
  // Makes `identity` the current one, unless a later config than `generation` has been applied. Returns the
  // epoch, or nothing if a later config has another identity. An identity of 0 stands for no store.
  static std::optional<uint32_t> choose_epoch(const ipc::Segment& segment, uint64_t generation,
                                              uint32_t identity);
  static Result<std::unique_ptr<Area>> map(const ipc::LocalWorker& local_worker, uint32_t epoch,
                                           ByteSize size);
  // The last user of an earlier epoch frees its memory, which may be slow. Any thread may do it.
  ~Area();

  uint32_t epoch() const { return epoch_; }
  bool is_current() const;
  // It starts as zeros.
  std::span<std::byte> memory() const;
  // The first worker to call this runs `format`, and the others wait for it.
  void format_once(Callback format);

 private:
  struct Users;

  Area(const ipc::LocalWorker& local_worker, uint32_t epoch, ipc::Region region, ipc::Window window);
  Users& users() const;

  const ipc::LocalWorker& local_worker_;
  uint32_t epoch_;
  ipc::Region region_;
  ipc::Window window_;
};

}  // namespace proxyd::cache
