#include <gtest/gtest.h>

#include "core/base/text.h"
#include "core/ipc/job_ledger.h"

namespace proxyd::ipc {
namespace {

struct JobLedgers : testing::Test {
  JobLedgers() {
    seat_worker(Roster::in(segment), retired.owner(), 0);
    seat_worker(Roster::in(segment), current.owner(), 0);
  }

  Segment segment = std::move(*Segment::create());
  Member retired{segment, Owner{1}};
  Member current{segment, Owner{2}};
};

TEST_F(JobLedgers, DeliveriesCountWhileTheirRunnerLivesAndTotalsOutlastIt) {
  EXPECT_FALSE(read_job_figures(segment, "mail"));
  JobLedger before(retired, "mail");
  before.begin_delivery();
  before.count(JobLedger::Total::done);
  JobLedger after(current, "mail");
  after.begin_delivery();
  after.show_store({.queued = 5});
  EXPECT_EQ(after.deliveries(), 2);

  unseat_worker(Roster::in(segment), retired.owner());
  const JobFigures figures = read_job_figures(segment, "mail").value_or(JobFigures{});
  EXPECT_TRUE(figures.is_up);
  EXPECT_EQ(std::tuple(figures.consumers, figures.done_total, figures.queued), std::tuple(1, 1, 5));

  unseat_worker(Roster::in(segment), current.owner());
  EXPECT_FALSE(read_job_figures(segment, "mail").value_or(figures).is_up);
}

TEST_F(JobLedgers, EntriesOfRemovedQueuesAreReused) {
  JobLedger lasting(current, "lasting");
  for (int number = 0; number < 2000; ++number) {
    const std::string name = concat("passing", number);
    JobLedger(current, name).count(JobLedger::Total::accepted);
    ASSERT_EQ(read_job_figures(segment, name).value_or(JobFigures{}).accepted_total, 1);
  }
  EXPECT_TRUE(read_job_figures(segment, "lasting"));
}

}  // namespace
}  // namespace proxyd::ipc
