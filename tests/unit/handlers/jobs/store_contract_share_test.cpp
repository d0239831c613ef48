// Tests of per-client shares and of fair ordering between clients.
#include "handlers/jobs/store_contract.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using config::Priority;
using Ids = std::vector<Id>;
using Verdict = op::EndLease::Verdict;

// These client keys differ only in bits that a Lua number, which is a double, would lose.
constexpr ClientKey kGreedy = 0xfedc'ba98'7654'3210;
constexpr ClientKey kModest = 0xfedc'ba98'7654'3211;

op::Submit job_counting(uint64_t bytes, ClientKey client) {
  op::Submit job = job_from(client);
  job.request = {.body = std::string(bytes - kJobOverhead, 'x')};
  return job;
}

op::EndLease answer_of(uint64_t bytes, const Id& id, Verdict verdict = Verdict::done) {
  return {id, kLease, verdict, {}, 200, "", AnswerState::kept, {.body = std::string(bytes, 'a')}};
}

TEST_P(StoreContract, AShareOfSizeCountsQueuedRunningAndDeadJobs) {
  settings_.size = 12;
  const op::Submit dead = job_from(kGreedy);
  const op::Submit running = job_from(kGreedy);
  op::Submit queued = job_from(kGreedy);
  queued.key = "key";
  run({dead, running, op::Lease{kLease, 2}, op::EndLease{dead.id, kLease, Verdict::dead}, queued});
  reopen();
  EXPECT_EQ(one(job_from(kGreedy)).outcome, Outcome::over_share_of_size);
  EXPECT_EQ(one(job_from(kModest)).outcome, Outcome::ok);

  op::Submit again = queued;
  again.id = Id::random();
  EXPECT_EQ(ids_in(one(again)), Ids{queued.id});
  op::Submit exempt = job_from(kGreedy);
  exempt.has_share = false;
  EXPECT_EQ(one(exempt).outcome, Outcome::ok);

  for (const Operation& release : std::vector<Operation>{
           op::Cancel{queued.id}, op::EndLease{running.id, kLease, Verdict::done}, op::Purge{dead.id}}) {
    const auto replies = run({release, job_from(kGreedy), job_from(kGreedy)});
    EXPECT_EQ(replies.at(1).outcome, Outcome::ok);
    EXPECT_EQ(replies.at(2).outcome, Outcome::over_share_of_size);
  }
}

TEST_P(StoreContract, AShareIsAtLeastOneJobAndRefusesLowFirst) {
  settings_.size = 2;
  EXPECT_EQ(one(job_from(kGreedy, Priority::low)).outcome, Outcome::ok);
  EXPECT_EQ(one(job_from(kGreedy)).outcome, Outcome::over_share_of_size);
  settings_.size = 16;
  run({job_from(kGreedy, Priority::low), job_from(kGreedy, Priority::low)});
  EXPECT_EQ(one(job_from(kGreedy, Priority::low)).outcome, Outcome::over_share_of_size);
  EXPECT_EQ(one(job_from(kGreedy)).outcome, Outcome::ok);
}

TEST_P(StoreContract, AShareOfMaxStoreCountsRequestsAndAnswersUntilTheyGo) {
  settings_.max_store = ByteSize{40'000};
  const auto expect_room = [this](uint64_t bytes) {
    const op::Submit exact = job_counting(bytes, kGreedy);
    const auto replies = run({job_counting(bytes + 1, kGreedy), exact, op::Purge{exact.id}});
    EXPECT_EQ(replies.at(0).outcome,
              bytes < 10'000 ? Outcome::over_share_of_store : Outcome::larger_than_share);
    EXPECT_EQ(replies.at(1).outcome, Outcome::ok);
  };
  expect_room(10'000);
  const op::Submit job = job_counting(3000, kGreedy);
  run({job, op::Lease{kLease, 1}, answer_of(2000, job.id, Verdict::dead)});
  reopen();
  expect_room(5000);
  one(op::Retry{job.id});
  expect_room(7000);
  run({op::Lease{kLease, 1}, answer_of(1000, job.id)});
  expect_room(9000 - kJobOverhead);
  settings_.keep = 1ms;
  wait_for_clock(3ms);
  one(op::Maintain{});
  expect_room(10'000);
}

TEST_P(StoreContract, OneClientsAnswersDoNotDisplaceOtherClientsJobsOrAnswers) {
  settings_.max_store = ByteSize{40'000};
  run(std::vector<Operation>{job_from(kGreedy), job_from(kGreedy), job_from(kGreedy), job_from(kGreedy)});
  std::vector<AnswerState> kept;
  for (const Id& id : ids_in(one(op::Lease{kLease, 4}))) {
    one(answer_of(16'000, id));
    EXPECT_EQ(status(id).state, State::done);
    kept.push_back(status(id).answer_state);
  }
  EXPECT_EQ(kept,
            (std::vector{AnswerState::kept, AnswerState::kept, AnswerState::kept, AnswerState::no_room}));
  EXPECT_EQ(one(job_from(kGreedy)).outcome, Outcome::over_share_of_store);

  for (const ClientKey other : {1, 2, 3}) EXPECT_EQ(one(job_counting(10'000, other)).outcome, Outcome::ok);
  EXPECT_EQ(one(job_from(kModest)).outcome, Outcome::no_room);
  for (const Id& id : ids_in(one(op::Lease{kLease, 3}))) {
    one(answer_of(9000, id));
    EXPECT_EQ(status(id).answer_state, AnswerState::kept);
  }
}

TEST_P(StoreContract, TheTotalExcessOverSharesIsLimitedToMaxStore) {
  settings_.max_store = ByteSize{40'000};
  std::vector<op::Submit> jobs;
  for (const ClientKey client : {kGreedy, kGreedy, ClientKey{1}, ClientKey{1}, kModest})
    one(jobs.emplace_back(job_counting(kJobOverhead, client)));
  one(op::Lease{kLease, 5});
  const auto answer_state_of = [&](size_t index, uint64_t bytes) {
    one(answer_of(bytes, jobs.at(index).id));
    return status(jobs.at(index).id).answer_state;
  };
  EXPECT_EQ(answer_state_of(0, 20'000), AnswerState::kept);
  EXPECT_EQ(answer_state_of(2, 20'000), AnswerState::kept);
  EXPECT_EQ(answer_state_of(1, 20'000 - 4 * kJobOverhead), AnswerState::kept);
  EXPECT_EQ(answer_state_of(3, 1), AnswerState::no_room);
  EXPECT_EQ(answer_state_of(4, 15'000), AnswerState::kept);
}

TEST_P(StoreContract, OneAnswerMayBeFarLargerThanAShare) {
  settings_.max_store = ByteSize{40'000};
  for (const auto& [size, kept] :
       {std::pair(50'000, AnswerState::no_room), std::pair(49'000, AnswerState::kept)}) {
    const op::Submit job = job_from(kGreedy);
    run({job, op::Lease{kLease, 1}, answer_of(size, job.id)});
    EXPECT_EQ(status(job.id).answer_state, kept);
  }
  EXPECT_EQ(one(job_from(kGreedy)).outcome, Outcome::over_share_of_store);
  EXPECT_EQ(one(job_counting(10'000, kModest)).outcome, Outcome::ok);
}

TEST_P(StoreContract, ClientsTakeTurnsWithinAPriority) {
  Ids backlog;
  for (int i = 0; i < 9; ++i) backlog.push_back(one(job_from(kGreedy)).jobs.at(0).status.id);
  EXPECT_EQ(ids_in(one(op::Lease{kLease, 2})), (Ids{backlog[0], backlog[1]}));
  reopen();
  const op::Submit first = job_from(kModest);
  op::Submit second = job_from(kModest);
  second.has_share = false;
  run({first, second, job_from(1, Priority::low)});
  const auto next_round = [this] { return ids_in(one(op::Lease{kLease, 2})); };
  EXPECT_TRUE(std::ranges::is_permutation(next_round(), Ids{backlog[2], first.id}));
  EXPECT_TRUE(std::ranges::is_permutation(next_round(), Ids{backlog[3], second.id}));
  one(op::EndLease{first.id, kLease, Verdict::retry});
  EXPECT_TRUE(std::ranges::is_permutation(next_round(), Ids{backlog[4], first.id}));
  EXPECT_EQ(next_round(), (Ids{backlog[5], backlog[6]}));
}

}  // namespace
}  // namespace proxyd::jobs
