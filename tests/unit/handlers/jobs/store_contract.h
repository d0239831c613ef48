#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "handlers/jobs/store.h"

namespace proxyd::jobs {

// kLease uses all 64 bits, and kOtherLease differs from it only in the lowest bit.
inline constexpr LeaseId kLease{0xfedc'ba98'7654'3210};
inline constexpr LeaseId kOtherLease{0xfedc'ba98'7654'3211};

// Returns a job with a random ID, which counts as kNewJobBytes.
op::Submit new_job(config::Priority priority = config::Priority::normal);
inline constexpr uint64_t kNewJobBytes = kJobOverhead + 8;

// Like new_job(), from a client that has a share.
op::Submit job_from(ClientKey client, config::Priority priority = config::Priority::normal);

std::vector<Id> ids_in(const Reply& reply);
void wait_until(const std::function<bool()>& condition);
// Waits in real time, since a test cannot set a store's clock.
void wait_for_clock(Duration time);

// Opens one test's store, in a folder or on a server that starts empty.
class StoreFactory {
 public:
  virtual ~StoreFactory() = default;
  // Opens the same store each time. The previous Store must have been destroyed.
  virtual Result<StorePtr> open() = 0;
};

using MakeStoreFactory = std::function<std::unique_ptr<StoreFactory>()>;

// What every Store must do. Each kind of store has, in its own file:
//   INSTANTIATE_TEST_SUITE_P(Kind, StoreContract, testing::Values(MakeStoreFactory(make_factory)));
class StoreContract : public testing::TestWithParam<MakeStoreFactory> {
 protected:
  void SetUp() override;
  void reopen();

  // An error from the store fails the test.
  std::vector<Reply> run(const std::vector<Operation>& batch);
  Reply one(Operation operation);

  Status status(const Id& id);
  QueueStats stats();
  Id submit(config::Priority priority = config::Priority::normal);
  // The job must be the next one due.
  void lease(const Id& id, LeaseId lease);
  // Submits a job and takes it to `state`. No other job may be due.
  Id job_in(State state);
  // Waits until a Lease gives something.
  Reply lease_when_due(LeaseId lease);

  StoreSettings settings_{.size = 100'000,
                          .max_store = ByteSize{64 * kMiB},
                          .visibility_timeout = std::chrono::hours(1),
                          .keep = std::chrono::hours(1),
                          .is_durable = false};

 private:
  std::unique_ptr<StoreFactory> factory_;
  StorePtr store_;
};

}  // namespace proxyd::jobs
