// Tests of submission and of operators' commands. Leases are tested in store_contract_lease_test.cpp.
#include "handlers/jobs/store_contract.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using config::Priority;
using Ids = std::vector<Id>;
using Verdict = op::EndLease::Verdict;

op::Submit keyed(std::string key, std::string fingerprint) {
  op::Submit job = new_job();
  job.key = std::move(key);
  job.fingerprint = std::move(fingerprint);
  return job;
}

std::vector<Operation> many_jobs(size_t count) {
  std::vector<Operation> batch;
  while (batch.size() < count) batch.emplace_back(new_job());
  return batch;
}

TEST_P(StoreContract, StartsEmpty) {
  const QueueStats empty = stats();
  EXPECT_EQ(empty.queued + empty.running + empty.done + empty.dead + empty.cancelled + empty.bytes, 0U);
  EXPECT_EQ(empty.oldest, Duration{});
  EXPECT_TRUE(run({}).empty());
  const Id id = Id::random();
  for (const Reply& reply : run({op::Get{id}, op::Cancel{id}, op::Renew{id, kLease}, op::EndLease{id, kLease},
                                 op::Retry{id}, op::Purge{id}})) {
    EXPECT_EQ(reply.outcome, Outcome::unknown);
  }
}

TEST_P(StoreContract, SubmitAndGetReturnTheSameStatus) {
  const WallTime before = std::chrono::system_clock::now();
  const op::Submit job = new_job(Priority::high);
  for (const Reply& reply : run({job, op::Get{job.id, true}})) {
    const Status& got = reply.jobs.at(0).status;
    EXPECT_EQ(reply.outcome, Outcome::ok);
    EXPECT_EQ(got.id, job.id);
    EXPECT_EQ(got.state, State::queued);
    EXPECT_EQ(got.priority, Priority::high);
    EXPECT_EQ(got.attempts, 0U);
    EXPECT_EQ(got.summary, job.summary);
    EXPECT_EQ(got.answer_state, AnswerState::none);
    EXPECT_GE(got.received, before - 1ms);
    EXPECT_LE(got.received, std::chrono::system_clock::now());
    EXPECT_EQ(got.received.time_since_epoch() % 1ms, Duration{});
    EXPECT_EQ(got.changed, got.received);
    EXPECT_EQ(got.due, got.received);
    EXPECT_EQ(reply.jobs[0].content.size(), 0U);
  }
}

TEST_P(StoreContract, AnIdOrKeyThatIsStoredGivesItsJobEvenWhenFull) {
  settings_.size = 1;
  const op::Submit first = keyed(std::string("k\0\xff", 3), "same");
  for (const Reply& reply : run({first, first, keyed(first.key, "same")}))
    EXPECT_EQ(ids_in(reply), Ids{first.id});
  EXPECT_EQ(one(keyed("k", "same")).outcome, Outcome::too_many);
  EXPECT_EQ(stats().queued, 1U);
  EXPECT_EQ(stats().bytes, kNewJobBytes);
}

TEST_P(StoreContract, AKeyWithAnotherFingerprintIsAConflict) {
  const op::Submit second = keyed("key", "two");
  EXPECT_EQ(run({keyed("key", "one"), second}).at(1).outcome, Outcome::conflict);
  EXPECT_EQ(one(op::Get{second.id}).outcome, Outcome::unknown);
}

TEST_P(StoreContract, SizeCountsQueuedJobsAndRefusesLowFirst) {
  settings_.size = 4;
  job_in(State::running);
  job_in(State::dead);
  for (int i = 0; i < 3; ++i) submit(Priority::low);
  EXPECT_EQ(one(new_job(Priority::low)).outcome, Outcome::too_many);
  EXPECT_EQ(one(new_job()).outcome, Outcome::ok);
  EXPECT_EQ(one(new_job(Priority::high)).outcome, Outcome::too_many);
  settings_.size = 5;
  EXPECT_EQ(one(new_job()).outcome, Outcome::ok);
}

TEST_P(StoreContract, MaxStoreRefusesLowFirst) {
  settings_.max_store = ByteSize{4 * kNewJobBytes};
  for (int i = 0; i < 3; ++i) submit(Priority::low);
  EXPECT_EQ(one(new_job(Priority::low)).outcome, Outcome::no_room);
  op::Submit larger = new_job();
  larger.request.body += '!';
  EXPECT_EQ(one(larger).outcome, Outcome::no_room);
  EXPECT_EQ(one(new_job()).outcome, Outcome::ok);
  EXPECT_EQ(stats().bytes, 4 * kNewJobBytes);
}

TEST_P(StoreContract, LimitsMayBeOff) {
  settings_ = {.size = kUnlimited,
               .max_store = ByteSize::unlimited(),
               .visibility_timeout = kForever,
               .keep = kForever,
               .is_durable = false};
  one(op::Cancel{one(job_from(1)).jobs.at(0).status.id});
  const Id running = job_in(State::running);
  EXPECT_TRUE(one(op::Lease{kOtherLease, 1}).jobs.empty());
  one(op::EndLease{.id = running,
                   .lease = kLease,
                   .verdict = Verdict::done,
                   .answer_state = AnswerState::kept,
                   .answer = {"h"}});
  EXPECT_EQ(one(op::Maintain{}).count, 0U);
  EXPECT_EQ(status(running).answer_state, AnswerState::kept);
}

TEST_P(StoreContract, CancelTakesOnlyAQueuedJobAndDropsItsRequest) {
  const Id id = submit();
  const Reply cancelled = one(op::Cancel{id});
  EXPECT_EQ(cancelled.outcome, Outcome::ok);
  EXPECT_EQ(cancelled.jobs.at(0).status.state, State::cancelled);
  EXPECT_EQ(one(op::Cancel{id}).jobs.at(0).status.state, State::cancelled);
  EXPECT_EQ(stats().bytes, kJobOverhead);
  EXPECT_TRUE(one(op::Lease{kLease, 1}).jobs.empty());

  for (const State state : {State::running, State::done, State::dead}) {
    const Reply refused = one(op::Cancel{job_in(state)});
    EXPECT_EQ(refused.outcome, Outcome::conflict);
    EXPECT_EQ(refused.jobs.at(0).status.state, state);
  }
}

TEST_P(StoreContract, ListGoesByStateThenAge) {
  const Id cancelled = job_in(State::cancelled);
  const Id dead = job_in(State::dead);
  const Id done = job_in(State::done);
  const Id running = job_in(State::running);
  const Id older = submit(Priority::low);
  wait_for_clock(2ms);
  const Id newer = submit(Priority::high);
  EXPECT_EQ(ids_in(one(op::List{std::nullopt, 10})), (Ids{older, newer, running, done, dead, cancelled}));
  EXPECT_EQ(ids_in(one(op::List{std::nullopt, 3})), (Ids{older, newer, running}));
  EXPECT_EQ(ids_in(one(op::List{State::dead, 10})), Ids{dead});
  EXPECT_EQ(one(op::List{State::queued, 1}).jobs.at(0).content.size(), 0U);
  EXPECT_TRUE(one(op::List{std::nullopt, 0}).jobs.empty());
}

TEST_P(StoreContract, RetryResetsADeadJob) {
  const Id id = job_in(State::running);
  one(op::EndLease{id, kLease, Verdict::dead, {}, 403, "refused", AnswerState::kept, {"head", "no"}});
  const Status retried = one(op::Retry{id}).jobs.at(0).status;
  EXPECT_EQ(retried.state, State::queued);
  EXPECT_EQ(retried.attempts, 0U);
  EXPECT_EQ(retried.answer_state, AnswerState::none);
  EXPECT_EQ(one(op::Get{id, true}).jobs.at(0).content.size(), 0U);
  EXPECT_EQ(stats().bytes, kNewJobBytes);
  EXPECT_EQ(one(op::Lease{kLease, 1}).jobs.at(0).content.body, "body");
}

TEST_P(StoreContract, RetryMakesAQueuedJobDueAndRefusesOthers) {
  const Id id = job_in(State::running);
  one(op::EndLease{id, kLease, Verdict::retry, 1h});
  EXPECT_EQ(one(op::Retry{id}).jobs.at(0).status.attempts, 1U);
  lease(id, kLease);

  for (const State state : {State::running, State::done, State::cancelled}) {
    const Reply refused = one(op::Retry{job_in(state)});
    EXPECT_EQ(refused.outcome, Outcome::conflict);
    EXPECT_EQ(refused.jobs.at(0).status.state, state);
  }
}

TEST_P(StoreContract, ListLeavesOutWhatWasReceivedEarlier) {
  const Id first = job_in(State::dead);
  wait_for_clock(3ms);
  const Id second = job_in(State::dead);
  const Id third = submit();
  const WallTime from = status(second).received;
  EXPECT_EQ(ids_in(one(op::List{State::dead, 9, status(first).received})), (Ids{first, second}));
  EXPECT_EQ(ids_in(one(op::List{State::dead, 1, from})), Ids{second});
  EXPECT_EQ(ids_in(one(op::List{std::nullopt, 9, from})), (Ids{third, second}));
  EXPECT_EQ(ids_in(one(op::List{State::dead, 9, from + 1ms})), Ids{});
}

TEST_P(StoreContract, PurgeRemovesAnyJobThatIsNotRunning) {
  for (const State state : {State::queued, State::done, State::dead, State::cancelled}) {
    const Id id = job_in(state);
    EXPECT_EQ(one(op::Purge{id}).count, 1U);
    EXPECT_EQ(one(op::Get{id}).outcome, Outcome::unknown);
    job_in(state);
    EXPECT_EQ(one(op::Purge{std::nullopt, state}).count, 1U);
  }
  EXPECT_EQ(stats().bytes, 0U);
  EXPECT_EQ(one(op::Purge{job_in(State::running)}).outcome, Outcome::conflict);
  EXPECT_EQ(one(op::Purge{std::nullopt, State::running}).count, 0U);
  EXPECT_EQ(stats().running, 1U);
}

TEST_P(StoreContract, AKeyLastsAsLongAsItsJob) {
  const op::Submit purged = keyed("one", "print");
  const op::Submit expired = keyed("two", "print");
  run({purged, expired, op::Cancel{expired.id}});
  EXPECT_EQ(ids_in(one(keyed("two", "print"))), Ids{expired.id});
  settings_.keep = 1ms;
  wait_for_clock(3ms);
  run({op::Purge{purged.id}, op::Maintain{}});
  for (const op::Submit& again : {keyed("one", "other"), keyed("two", "other")}) {
    EXPECT_EQ(ids_in(one(again)), Ids{again.id});
  }
}

TEST_P(StoreContract, MaintainRemovesOnlyJobsDoneOrCancelledForKeep) {
  for (const State state : {State::done, State::cancelled, State::dead, State::running, State::queued})
    job_in(state);
  wait_for_clock(3ms);
  EXPECT_EQ(one(op::Maintain{}).count, 0U);
  settings_.keep = 1ms;
  const Reply maintained = one(op::Maintain{});
  EXPECT_EQ(maintained.count, 2U);
  EXPECT_EQ(maintained.stats.done + maintained.stats.cancelled, 0U);
  EXPECT_EQ(maintained.stats.bytes, 3 * kNewJobBytes);
}

TEST_P(StoreContract, WorkOnManyJobsComesInChunks) {
  constexpr uint32_t kJobs = op::kChunk + 1;
  const auto end_all_leases = [&](Verdict verdict) {
    std::vector<Operation> batch;
    for (const Id& id : ids_in(one(op::Lease{kLease, kJobs})))
      batch.emplace_back(op::EndLease{id, kLease, verdict});
    run(batch);
  };
  const auto expect_two_chunks = [&](const Operation& operation) {
    for (const uint64_t count : {op::kChunk, 1U, 0U}) EXPECT_EQ(one(operation).count, count);
  };
  run(many_jobs(kJobs));
  end_all_leases(Verdict::done);
  settings_.keep = 1ms;
  wait_for_clock(3ms);
  expect_two_chunks(op::Maintain{});
  run(many_jobs(kJobs));
  expect_two_chunks(op::Purge{std::nullopt, State::queued});
  EXPECT_EQ(stats().bytes, 0U);
}

TEST_P(StoreContract, JobsKeysLeasesAndCountsOutlastReopening) {
  for (const State state : {State::done, State::dead, State::dead, State::cancelled}) job_in(state);
  const Id running = job_in(State::running);
  const op::Submit waiting = keyed("key", "print");
  const WallTime received = one(waiting).jobs.at(0).status.received;
  wait_for_clock(6ms);
  submit();
  reopen();

  const QueueStats all = stats();
  EXPECT_EQ((std::vector{all.queued, all.running, all.done, all.dead, all.cancelled}),
            (std::vector<uint64_t>{2, 1, 1, 2, 1}));
  EXPECT_EQ(all.bytes, 5 * kNewJobBytes + 2 * kJobOverhead);
  EXPECT_GE(all.oldest, 5ms);
  EXPECT_LE(all.oldest, std::chrono::system_clock::now() - received);
  EXPECT_EQ(ids_in(one(keyed("key", "print"))), Ids{waiting.id});
  lease(waiting.id, kOtherLease);
  EXPECT_EQ(one(op::Renew{running, kLease}).outcome, Outcome::ok);
}

}  // namespace
}  // namespace proxyd::jobs
