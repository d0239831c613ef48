#include "handlers/jobs/store_contract.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using config::Priority;
using Ids = std::vector<Id>;
using Verdict = op::EndLease::Verdict;

std::string every_byte(size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 257);
  return bytes;
}

TEST_P(StoreContract, RequestsAndAnswersAreJustBytes) {
  for (const Content& content : {Content{}, Content{every_byte(300), every_byte(2 * kMiB)}}) {
    op::Submit job = new_job();
    job.request = content;
    one(job);
    const Content request = one(op::Lease{kLease, 1}).jobs.at(0).content;
    one(op::EndLease{job.id, kLease, Verdict::done, {}, 200, "", AnswerState::kept, content});
    reopen();
    for (const Content& got : {request, one(op::Get{job.id, true}).jobs.at(0).content}) {
      EXPECT_TRUE(got.head == content.head && got.body == content.body);
    }
    EXPECT_EQ(one(op::Get{job.id, false}).jobs.at(0).content.size(), 0U);
  }
}

TEST_P(StoreContract, LeaseGoesByPriorityThenByTimeDue) {
  const Id retried = job_in(State::running);
  const Id low = submit(Priority::low);
  const Id normal = submit();
  wait_for_clock(2ms);
  one(op::EndLease{retried, kLease, Verdict::retry});
  const Id high = submit(Priority::high);
  wait_for_clock(2ms);
  EXPECT_TRUE(one(op::Lease{kLease, 0}).jobs.empty());
  EXPECT_EQ(ids_in(one(op::Lease{kLease, 2})), (Ids{high, normal}));
  EXPECT_EQ(ids_in(one(op::Lease{kOtherLease, 9})), (Ids{retried, low}));
}

TEST_P(StoreContract, ALeasedJobIsRunningAndCannotBeLeasedAgain) {
  const Id id = submit();
  wait_for_clock(2ms);
  const Status leased = one(op::Lease{kLease, 5}).jobs.at(0).status;
  for (const Status& got : {leased, status(id)}) {
    EXPECT_EQ(got.state, State::running);
    EXPECT_EQ(got.attempts, 1U);
    EXPECT_GT(got.changed, got.received);
  }
  EXPECT_TRUE(one(op::Lease{kOtherLease, 5}).jobs.empty());
  EXPECT_EQ(one(op::Renew{id, kOtherLease}).outcome, Outcome::unknown);
  EXPECT_EQ(one(op::EndLease{id, kOtherLease, Verdict::done}).outcome, Outcome::unknown);
  EXPECT_EQ(status(id).state, State::running);
}

TEST_P(StoreContract, AnExpiredLeasePassesToAnotherConsumer) {
  settings_.visibility_timeout = 20ms;
  const Id id = job_in(State::running);
  const Job again = lease_when_due(kOtherLease).jobs.at(0);
  EXPECT_EQ(again.status.id, id);
  EXPECT_EQ(again.status.attempts, 2U);
  EXPECT_EQ(again.content.body, "body");
  EXPECT_EQ(stats().running, 1U);
  EXPECT_EQ(one(op::Renew{id, kLease}).outcome, Outcome::unknown);
  EXPECT_EQ(one(op::EndLease{id, kLease, Verdict::dead}).outcome, Outcome::unknown);
  EXPECT_EQ(one(op::EndLease{id, kOtherLease, Verdict::done}).outcome, Outcome::ok);
}

TEST_P(StoreContract, AnExpiredLeaseCanBeEndedIfNobodyTookTheJob) {
  settings_.visibility_timeout = 1ms;
  const Id id = job_in(State::running);
  wait_for_clock(3ms);
  EXPECT_EQ(one(op::EndLease{id, kLease, Verdict::done}).outcome, Outcome::ok);
  EXPECT_TRUE(one(op::Lease{kOtherLease, 1}).jobs.empty());
}

TEST_P(StoreContract, RenewKeepsALeasePastItsFirstEnd) {
  settings_.visibility_timeout = 200ms;
  const Id id = job_in(State::running);
  wait_for_clock(210ms);
  const auto replies = run({op::Renew{id, kLease}, op::Lease{kOtherLease, 1}});
  EXPECT_EQ(replies.at(0).outcome, Outcome::ok);
  EXPECT_TRUE(replies.at(1).jobs.empty());
  EXPECT_EQ(status(id).attempts, 1U);
}

TEST_P(StoreContract, DoneDropsTheRequestAndDeadKeepsIt) {
  const Id done = job_in(State::running);
  const Id dead = job_in(State::running);
  const std::vector<Operation> verdicts{
      op::EndLease{done, kLease, Verdict::done, {}, 201, "", AnswerState::kept, {"h", "made"}},
      op::EndLease{dead, kLease, Verdict::dead, {}, 403, "refused", AnswerState::too_large}};
  run(verdicts);
  run(verdicts);  // as after a lost reply

  EXPECT_EQ(status(done).state, State::done);
  EXPECT_EQ(status(done).answer_status, 201);
  EXPECT_EQ(status(done).answer_state, AnswerState::kept);
  EXPECT_EQ(status(dead).state, State::dead);
  EXPECT_EQ(status(dead).error, "refused");
  EXPECT_EQ(status(dead).answer_state, AnswerState::too_large);
  EXPECT_EQ(stats().bytes, kJobOverhead + 5 + kNewJobBytes);
  EXPECT_EQ(stats().done, 1U);
  EXPECT_EQ(one(op::Renew{done, kLease}).outcome, Outcome::unknown);
  EXPECT_TRUE(one(op::Lease{kLease, 2}).jobs.empty());
}

TEST_P(StoreContract, AnAnswerIsKeptUpToTwiceMaxStore) {
  settings_.max_store = ByteSize{10'000};
  const Id fits = job_in(State::running);
  const Id too_much = job_in(State::running);
  const Content answer{"head", std::string(15'000, 'a')};
  for (const Id& id : {fits, too_much})
    one(op::EndLease{id, kLease, Verdict::done, {}, 200, "", AnswerState::kept, answer});
  EXPECT_EQ(status(fits).answer_state, AnswerState::kept);
  EXPECT_EQ(status(too_much).answer_state, AnswerState::no_room);
  EXPECT_EQ(status(too_much).state, State::done);
  EXPECT_EQ(one(op::Get{too_much, true}).jobs.at(0).content.size(), 0U);
  EXPECT_EQ(stats().bytes, 2 * kJobOverhead + answer.size());
}

TEST_P(StoreContract, ARetryWaitsForItsDelayAndBlocksNoOther) {
  const Id id = job_in(State::running);
  one(op::EndLease{id, kLease, Verdict::retry, 10min, 503, "busy"});
  const Status waiting = status(id);
  EXPECT_EQ(waiting.state, State::queued);
  EXPECT_EQ(waiting.attempts, 1U);
  EXPECT_EQ(waiting.answer_status, 503);
  EXPECT_EQ(waiting.error, "busy");
  EXPECT_EQ(waiting.due - waiting.changed, 10min);

  const Reply none = one(op::Lease{kLease, 1});
  EXPECT_TRUE(none.jobs.empty());
  EXPECT_GT(none.next_due, Duration{});
  EXPECT_LE(none.next_due, 10min);
  lease(submit(Priority::low), kLease);
}

TEST_P(StoreContract, ARetryComesBackWhenItIsDue) {
  const Id id = job_in(State::running);
  one(op::EndLease{id, kLease, Verdict::retry, 30ms});
  const WallTime due = status(id).due;
  const Status again = lease_when_due(kOtherLease).jobs.at(0).status;
  EXPECT_GE(again.changed, due);
  EXPECT_EQ(again.attempts, 2U);
}

TEST_P(StoreContract, NextDueCoversTheEndOfALease) {
  job_in(State::running);
  const Duration next_due = one(op::Lease{kOtherLease, 1}).next_due;
  EXPECT_GT(next_due, Duration{});
  EXPECT_LE(next_due, settings_.visibility_timeout);
}

TEST_P(StoreContract, AnUntriedJobKeepsItsPlaceAndItsAttempts) {
  const Id first = job_in(State::running);
  wait_for_clock(2ms);
  const Id second = submit();
  wait_for_clock(2ms);
  const op::EndLease untried{first, kLease, Verdict::untried};
  run({untried, untried});
  EXPECT_EQ(status(first).state, State::queued);
  EXPECT_EQ(status(first).attempts, 0U);
  EXPECT_EQ(ids_in(one(op::Lease{kOtherLease, 2})), (Ids{first, second}));
}

TEST_P(StoreContract, ABatchIsDoneInOrder) {
  const op::Submit job = new_job();
  const auto replies = run({op::Get{job.id}, job, op::Lease{kLease, 1},
                            op::EndLease{job.id, kLease, Verdict::done}, op::Get{job.id}});
  EXPECT_EQ(replies.at(0).outcome, Outcome::unknown);
  EXPECT_EQ(ids_in(replies.at(2)), Ids{job.id});
  EXPECT_EQ(replies.at(4).jobs.at(0).status.state, State::done);
}

}  // namespace
}  // namespace proxyd::jobs
