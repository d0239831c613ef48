#pragma once

#include <memory>

#include "core/ipc/job_metrics.h"
#include "core/ipc/local_worker.h"

namespace proxyd::ipc {

struct JobEntry;

// Publishes the metrics of one queue. A runner has at most one writer for each queue name.
class JobMetricsWriter : Pinned {
 public:
  enum class Total : uint8_t { accepted, done, retried, dead };

  // Continues from an earlier runner's totals. If the table is full, the metrics are not published.
  JobMetricsWriter(LocalWorker& local_worker, std::string_view queue);
  ~JobMetricsWriter();

  // Copies only the fields that describe the whole store, and marks the store as up.
  void publish_store_state(const JobMetrics& metrics);
  void mark_store_down();
  void count(Total total);

  void begin_delivery() { publish_deliveries(++own_deliveries_); }
  void end_delivery() { publish_deliveries(--own_deliveries_); }
  // The deliveries in progress, summed over all live runners.
  uint64_t deliveries() const;

 private:
  void publish_deliveries(uint32_t count);

  LocalWorker& local_worker_;
  std::unique_ptr<JobEntry> private_entry_;
  JobEntry* entry_;
  uint32_t own_deliveries_ = 0;
};

}  // namespace proxyd::ipc
