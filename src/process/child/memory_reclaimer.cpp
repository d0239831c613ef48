#include "process/child/memory_reclaimer.h"

#include "core/base/recycler.h"
#include "core/base/slice.h"
#include "core/io/free_off_loop.h"
#include "core/os/heap.h"
#include "core/os/process.h"

namespace proxyd::child {
namespace {

constexpr Duration kSampleInterval = std::chrono::milliseconds(500);
// A reload that follows at once reuses the pages of the last.
constexpr Duration kDelayAfterConfig = std::chrono::milliseconds(500);
// These two are of the loop's busy time in one interval.
constexpr Duration kLeastWork = kSampleInterval / 100;
constexpr Duration kHeavyWork = kSampleInterval / 10;
constexpr uint64_t kLeastGrowth = kMiB;

// How far a quantity must fall to count as the end of a peak.
struct LeastDrops {
  uint64_t connections;
  uint64_t threads;
  uint64_t buffer_bytes;
};
constexpr LeastDrops kWhileQuiet{32, 2, 512 * kKiB};
// Samples swing widely under a steady heavy load.
constexpr LeastDrops kWhileBusy{1024, 32, 64 * kMiB};

}  // namespace

MemoryReclaimer::MemoryReclaimer(io::Loop& loop, io::ThreadPool& config_pool, std::function<Usage()> measure)
    : loop_(loop), config_pool_(config_pool), measure_(std::move(measure)) {
  loop_.arm(timer_, kSampleInterval);
}

void MemoryReclaimer::release_soon() { release_at_ = loop_.now() + kDelayAfterConfig; }

void MemoryReclaimer::discard(std::shared_ptr<void> config) {
  io::free_off_loop(config_pool_, std::move(config));
  release_soon();
}

void MemoryReclaimer::sample() {
  loop_.arm(timer_, kSampleInterval);
  const Duration work = loop_.load().busy() - total_work_;
  total_work_ += work;
  if (has_peak_passed(work)) {
    // The cache is small, but its blocks are scattered over all the pages that the peak used.
    release_recycled();
    release_at_ = loop_.now();
  }
  if (releasing_) return;
  if (loop_.now() >= release_at_ && !config_pool_.is_saturated()) return release();
  if (work >= kLeastWork && !std::exchange(is_keeping_, true)) os::keep_free_memory();
}

bool MemoryReclaimer::has_peak_passed(Duration work) {
  const LeastDrops& least = work >= kHeavyWork ? kWhileBusy : kWhileQuiet;
  const Usage usage = measure_();
  const bool has_fewer_connections = connections_.has_passed(usage.connections, least.connections);
  const bool has_fewer_threads = threads_.has_passed(usage.threads, least.threads);
  const bool has_fewer_buffers = buffers_.has_passed(block_bytes_in_use(), least.buffer_bytes);
  // This catches any other use of memory, and a peak that came and went between two samples.
  const bool has_less_work = work_.has_passed(work.count(), kLeastWork.count());
  return has_fewer_connections || has_fewer_threads || has_fewer_buffers || (has_less_work && has_grown());
}

// A release after a reload leaves the cache alone, so `resident_bytes_` may include a full one.
bool MemoryReclaimer::has_grown() const {
  if (recycled_bytes() >= kLeastGrowth) return true;
  const std::optional<uint64_t> resident = os::own_resident_bytes();
  return !resident || *resident >= resident_bytes_ + kLeastGrowth;
}

// If the pool cannot take the work, the next sample tries again.
void MemoryReclaimer::release() {
  releasing_ = config_pool_.submit(os::release_free_memory, [this](const std::exception_ptr& /*thrown*/) {
    resident_bytes_ = os::own_resident_bytes().value_or(0);
  });
  if (!releasing_) return;
  release_at_ = Instant::max();
  is_keeping_ = false;
}

}  // namespace proxyd::child
