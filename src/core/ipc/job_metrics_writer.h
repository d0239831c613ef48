#pragma once

#include <memory>

#include "core/ipc/job_metrics.h"
#include "core/ipc/local_worker.h"

namespace proxyd::ipc {

struct JobEntry;

// A runner's hold on the figures of one queue. A runner has at most one for a name.
class JobMetricsWriter : Pinned {
 public:
  enum class Total : uint8_t { accepted, done, retried, dead };

  // Carries on from an earlier runner's totals. If every entry is held, the figures are not shown.
  JobMetricsWriter(LocalWorker& local_worker, std::string_view queue);
  ~JobMetricsWriter();

  // Takes only what is of the whole store, and marks it as up.
  void publish_store_state(const JobMetrics& metrics);
  void mark_store_down();
  void count(Total total);

  void begin_delivery() { publish_deliveries(++own_deliveries_); }
  void end_delivery() { publish_deliveries(--own_deliveries_); }
  // In every living runner.
  uint64_t deliveries() const;

 private:
  void publish_deliveries(uint32_t count);

  LocalWorker& local_worker_;
  std::unique_ptr<JobEntry> private_entry_;
  JobEntry* entry_;
  uint32_t own_deliveries_ = 0;
};

}  // namespace proxyd::ipc
