#include <gtest/gtest.h>

#include "core/base/text.h"
#include "core/ipc/job_metrics_writer.h"

namespace proxyd::ipc {
namespace {

struct JobMetricsTest : testing::Test {
  JobMetricsTest() {
    register_worker(WorkerTable::in(segment), retired.id(), 0);
    register_worker(WorkerTable::in(segment), current.id(), 0);
  }

  Segment segment = std::move(*Segment::create());
  LocalWorker retired{segment, WorkerId{1}};
  LocalWorker current{segment, WorkerId{2}};
};

TEST_F(JobMetricsTest, DeliveriesCountWhileTheirRunnerLivesAndTotalsOutlastIt) {
  EXPECT_FALSE(read_job_metrics(segment, "mail"));
  JobMetricsWriter before(retired, "mail");
  before.begin_delivery();
  before.count(JobMetricsWriter::Total::done);
  JobMetricsWriter after(current, "mail");
  after.begin_delivery();
  after.publish_store_state({.queued = 5});
  EXPECT_EQ(after.deliveries(), 2);

  unregister_worker(WorkerTable::in(segment), retired.id());
  const JobMetrics metrics = read_job_metrics(segment, "mail").value_or(JobMetrics{});
  EXPECT_TRUE(metrics.is_up);
  EXPECT_EQ(std::tuple(metrics.consumers, metrics.done_total, metrics.queued), std::tuple(1, 1, 5));

  unregister_worker(WorkerTable::in(segment), current.id());
  EXPECT_FALSE(read_job_metrics(segment, "mail").value_or(metrics).is_up);
}

TEST_F(JobMetricsTest, EntriesOfRemovedQueuesAreReused) {
  JobMetricsWriter lasting(current, "lasting");
  for (int number = 0; number < 2000; ++number) {
    const std::string name = concat("passing", number);
    JobMetricsWriter(current, name).count(JobMetricsWriter::Total::accepted);
    ASSERT_EQ(read_job_metrics(segment, name).value_or(JobMetrics{}).accepted_total, 1);
  }
  EXPECT_TRUE(read_job_metrics(segment, "lasting"));
}

}  // namespace
}  // namespace proxyd::ipc
