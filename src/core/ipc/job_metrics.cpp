#include "core/ipc/job_metrics.h"

#include "core/ipc/job_metrics_writer.h"

namespace proxyd::ipc {
namespace {

constexpr size_t kLongestName = 64;
// Twice the number of queues that a config can have, since a removed queue keeps its entry while it finishes
// its deliveries.
constexpr size_t kEntries = 512;
constexpr size_t kMostRunners = 64;

// The number of deliveries that one runner has in progress. The element is free if the count is 0 or the
// runner has exited.
struct alignas(uint64_t) RunnerDeliveries {
  WorkerId owner = WorkerId::none;
  uint32_t count = 0;
};

}  // namespace

// The metrics of one queue. Only the current runner sets the name and the store's state, but retired runners
// still add to the counts.
struct JobEntry {
  bool is_named(std::string_view queue) const {
    return name_size == queue.size() && queue.size() <= kLongestName &&
           std::equal(queue.begin(), queue.end(), name.begin());
  }

  uint64_t deliveries(const WorkerTable& worker_table) const {
    uint64_t total = 0;
    for (const RunnerDeliveries runner : by_runner)
      total += worker_table.is_alive(runner.owner) ? runner.count : 0;
    return total;
  }

  void reset(std::string_view queue) {
    name_size = 0;
    for (auto* counter : {&queued, &running, &dead, &bytes}) *counter = 0;
    for (auto& total : totals) total = 0;
    oldest = Duration();
    const std::string_view kept = queue.substr(0, kLongestName);
    std::copy(kept.begin(), kept.end(), name.begin());
    name_size = kept.size();
  }

  std::atomic<uint64_t>& total(JobMetricsWriter::Total which) { return totals[static_cast<size_t>(which)]; }

  std::atomic<size_t> name_size;
  std::array<std::atomic<char>, kLongestName> name;
  std::atomic<WorkerId> writer;
  std::atomic<bool> is_up;
  std::atomic<SyncDefect> sync_defect;
  std::atomic<uint64_t> queued;
  std::atomic<uint64_t> running;
  std::atomic<uint64_t> dead;
  std::atomic<uint64_t> bytes;
  std::atomic<Duration> oldest;
  std::array<std::atomic<uint64_t>, 4> totals;
  std::array<std::atomic<RunnerDeliveries>, kMostRunners> by_runner;
};

namespace {

// The layout of kJobRegion.
struct Table {
  static Table& in(const Segment& segment) { return segment.view<Table, kJobRegion>(); }

  std::span<JobEntry> used_entries() { return std::span(entries).first(std::min(used.load(), kEntries)); }

  JobEntry* find(std::string_view queue) {
    for (JobEntry& entry : used_entries()) {
      if (entry.is_named(queue)) return &entry;
    }
    return nullptr;
  }

  // An unused entry is preferred, since a runner that has just started has not yet claimed the existing
  // entries that it will need.
  JobEntry* find_free(const WorkerTable& worker_table) {
    if (const size_t next = used; next < kEntries) {
      used = next + 1;
      return &entries[next];
    }
    for (JobEntry& entry : entries) {
      if (!worker_table.is_alive(entry.writer) && entry.deliveries(worker_table) == 0) return &entry;
    }
    return nullptr;
  }

  std::atomic<size_t> used;
  std::array<JobEntry, kEntries> entries;
};

}  // namespace

std::optional<JobMetrics> read_job_metrics(const Segment& segment, std::string_view queue) {
  JobEntry* entry = Table::in(segment).find(queue);
  if (entry == nullptr) return std::nullopt;
  const WorkerTable& worker_table = WorkerTable::in(segment);
  const bool is_up = entry->is_up && worker_table.is_alive(entry->writer);
  return JobMetrics{.is_up = is_up,
                    .sync_defect = is_up ? entry->sync_defect.load() : SyncDefect::none,
                    .queued = entry->queued,
                    .running = entry->running,
                    .dead = entry->dead,
                    .bytes = entry->bytes,
                    .oldest = std::clamp(entry->oldest.load(), Duration::zero(), kForever),
                    .consumers = entry->deliveries(worker_table),
                    .accepted_total = entry->total(JobMetricsWriter::Total::accepted),
                    .done_total = entry->total(JobMetricsWriter::Total::done),
                    .retried_total = entry->total(JobMetricsWriter::Total::retried),
                    .dead_total = entry->total(JobMetricsWriter::Total::dead)};
}

JobMetricsWriter::JobMetricsWriter(LocalWorker& local_worker, std::string_view queue)
    : local_worker_(local_worker), entry_(Table::in(local_worker.segment()).find(queue)) {
  if (entry_ == nullptr) {
    entry_ = Table::in(local_worker.segment()).find_free(local_worker.worker_table());
    if (entry_ == nullptr) {
      private_entry_ = std::make_unique<JobEntry>();
      entry_ = private_entry_.get();
    }
    entry_->reset(queue);
  }
  entry_->is_up = false;
  entry_->writer = local_worker.id();
}

JobMetricsWriter::~JobMetricsWriter() {
  publish_deliveries(0);
  WorkerId self = local_worker_.id();
  entry_->writer.compare_exchange_strong(self, WorkerId::none);
}

void JobMetricsWriter::publish_store_state(const JobMetrics& metrics) {
  entry_->queued = metrics.queued;
  entry_->running = metrics.running;
  entry_->dead = metrics.dead;
  entry_->bytes = metrics.bytes;
  entry_->oldest = metrics.oldest;
  entry_->sync_defect = metrics.sync_defect;
  entry_->is_up = true;
}

void JobMetricsWriter::mark_store_down() { entry_->is_up = false; }

void JobMetricsWriter::count(Total total) { ++entry_->total(total); }

uint64_t JobMetricsWriter::deliveries() const {
  return std::max<uint64_t>(entry_->deliveries(local_worker_.worker_table()), own_deliveries_);
}

void JobMetricsWriter::publish_deliveries(uint32_t count) {
  const RunnerDeliveries wanted =
      count > 0 ? RunnerDeliveries{local_worker_.id(), count} : RunnerDeliveries{};
  for (std::atomic<RunnerDeliveries>& runner : entry_->by_runner) {
    if (runner.load().owner == local_worker_.id()) return runner.store(wanted);
  }
  for (std::atomic<RunnerDeliveries>& runner : entry_->by_runner) {
    RunnerDeliveries seen = runner;
    if (!local_worker_.worker_table().is_alive(seen.owner) && runner.compare_exchange_strong(seen, wanted))
      return;
  }
}

}  // namespace proxyd::ipc
