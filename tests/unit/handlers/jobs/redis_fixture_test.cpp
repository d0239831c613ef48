#include "handlers/jobs/content.h"
#include "handlers/jobs/redis_queue.h"

namespace proxyd::jobs {
namespace {

using Verdict = op::EndLease::Verdict;

// Every release must open this file unchanged, so never regenerate it. Each job's ID is one digit repeated.
class RedisVersion1 : public RedisStore {
 protected:
  RedisVersion1() : RedisStore(PROXYD_SOURCE_DIR "/tests/fixtures/jobs-v1.rdb") {}
  static Id id(char digit) { return *Id::parse(std::string(Id::kLength, digit)); }

  Arena arena_;
};

TEST_F(RedisVersion1, KeepsItsStatusesAnswersAndKeys) {
  std::string found;
  for (const Job& job : one(op::List{.limit = 10}).jobs)
    found += concat(job.status.id.text()[0], ' ', name_of(job.status.state), ' ', job.status.attempts, ", ");
  EXPECT_EQ(found, "5 queued 1, 0 queued 0, 1 running 1, 2 done 1, 3 dead 1, 4 cancelled 0, ");
  EXPECT_EQ(one(op::Get{id('5')}).jobs.at(0).status.error, "the backend answered 503");

  const Content answer = one(op::Get{id('2'), true}).jobs.at(0).content;
  http::ResponseHead head(arena_);
  ASSERT_TRUE(unpack(answer.head, head));
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(answer.body, "encoded");
  EXPECT_EQ(one(op::Get{id('3'), true}).jobs.at(0).content.body, "refused");
  const op::Submit again{.id = Id::random(), .key = "key", .fingerprint = "fingerprint"};
  EXPECT_EQ(one(again).jobs.at(0).status.id, id('2'));
}

TEST_F(RedisVersion1, DeliversItsRequests) {
  // The next three operations make every unfinished job due, whatever the date.
  EXPECT_EQ(one(op::EndLease{.id = id('1'), .lease = kOwnLease, .verdict = Verdict::retry}).outcome,
            Outcome::ok);
  one(op::Retry{id('3')});
  one(op::Retry{id('5')});
  const std::vector<Job> jobs = one(op::Lease{kOwnLease, 10}).jobs;
  EXPECT_EQ(jobs.size(), 4U);
  for (const Job& job : jobs) {
    http::RequestHead head(arena_);
    ASSERT_TRUE(unpack(job.content.head, head));
    EXPECT_EQ(concat(head.method, ' ', head.authority, head.target), "POST example.test/encode?q=1");
    EXPECT_EQ(head.fields.find(http::FieldId::authorization)->value, "Bearer example");
    EXPECT_EQ(job.content.body, concat("request", '\0', job.status.id.text()[0]));
    EXPECT_EQ(finish(job.status.id), Outcome::ok);
  }
  EXPECT_EQ(one(op::Maintain{}).stats.done, 5U);
}

// Version 1 with shares and turns. Never regenerate this file either. The client 127.0.0.2 has a dead job and
// a queued job.
class RedisWithShares : public RedisStore {
 protected:
  RedisWithShares() : RedisStore(PROXYD_SOURCE_DIR "/tests/fixtures/jobs-v1-shares.rdb") {}
};

TEST_F(RedisWithShares, KeepsItsSharesAndTurns) {
  settings_.size = 8;
  EXPECT_EQ(one(job_from(0xffff'7f00'0002)).outcome, Outcome::over_share_of_size);
  EXPECT_EQ(one(op::Lease{kOwnLease, 9}).jobs.at(0).content.body, "queued body");
  EXPECT_EQ(one(op::Purge{}).count, 1U);
  EXPECT_EQ(one(job_from(0xffff'7f00'0002)).outcome, Outcome::ok);
}

}  // namespace
}  // namespace proxyd::jobs
