#pragma once

#include <functional>
#include <memory>

#include "core/io/loop.h"
#include "core/io/thread_pool.h"
#include "process/child/peak_detector.h"

namespace proxyd::child {

// The limits of the pool that builds and frees configs. Its one thread never exits, so every config is in
// that thread's heap, and the same thread can shorten the heap afterwards.
inline constexpr io::PoolLimits kConfigPoolLimits{.min_threads = 1, .max_threads = 1};

// Gives freed memory back to the kernel after a reload, and after a peak of load has passed. Under steady
// load it gives back nothing, since the pages would only be faulted in again.
class MemoryReclaimer : Pinned {
 public:
  struct Usage {
    uint64_t connections = 0;
    uint64_t threads = 0;
  };

  // The slow work runs on `config_pool`.
  MemoryReclaimer(io::Loop& loop, io::ThreadPool& config_pool, std::function<Usage()> measure);

  // Call this when a config has been built or dropped.
  void release_soon();
  // Returns a pointer to the same config, whose last copy must be dropped on the loop while this object
  // exists. The config is then freed on the pool, because freeing a large one would stall the loop.
  template <class Config>
  std::shared_ptr<Config> free_when_unused(std::shared_ptr<Config> config) {
    Config* const object = config.get();
    return {object,
            [this, owned = std::move(config)](Config* /*unused*/) mutable { discard(std::move(owned)); }};
  }

 private:
  void discard(std::shared_ptr<void> config);
  void sample();
  bool has_peak_passed(Duration work);
  bool has_grown() const;
  void release();

  io::Loop& loop_;
  io::ThreadPool& config_pool_;
  std::function<Usage()> measure_;
  Duration total_work_{};  // the loop's busy time at the last sample
  PeakDetector connections_;
  PeakDetector threads_;
  PeakDetector buffers_;
  PeakDetector work_;
  Instant release_at_ = Instant::max();
  bool is_keeping_ = false;
  uint64_t resident_bytes_ = 0;  // after the last release
  io::Task releasing_;
  Timer timer_{Callback::to<&MemoryReclaimer::sample>(this)};
};

}  // namespace proxyd::child
