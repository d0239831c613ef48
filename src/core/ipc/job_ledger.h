#pragma once

#include <memory>

#include "core/ipc/job_figures.h"
#include "core/ipc/member.h"

namespace proxyd::ipc {

struct JobEntry;

// A runner's hold on the figures of one queue. A runner has at most one for a name.
class JobLedger : Pinned {
 public:
  enum class Total : uint8_t { accepted, done, retried, dead };

  // Carries on from an earlier runner's totals. If every entry is held, the figures are not shown.
  JobLedger(Member& member, std::string_view queue);
  ~JobLedger();

  // Takes only what is of the whole store, and marks it as up.
  void show_store(const JobFigures& figures);
  void show_down();
  void count(Total total);

  void begin_delivery() { show_deliveries(++own_deliveries_); }
  void end_delivery() { show_deliveries(--own_deliveries_); }
  // In every living runner.
  uint64_t deliveries() const;

 private:
  void show_deliveries(uint32_t count);

  Member& member_;
  std::unique_ptr<JobEntry> unshown_;
  JobEntry* entry_;
  uint32_t own_deliveries_ = 0;
};

}  // namespace proxyd::ipc
