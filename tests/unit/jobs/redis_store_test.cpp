#include "jobs/content.h"
#include "jobs/redis_server.h"

namespace proxyd::jobs {
namespace {

using Verdict = op::Settle::Verdict;

INSTANTIATE_TEST_SUITE_P(Redis, StoreContract,
                         testing::Values(StoreMaker([] { return std::make_unique<RedisHome>(); })));

constexpr LeaseId kOwnLease{7};
constexpr std::string_view kStream = "proxyd:{work}:stream:normal";
constexpr std::string_view kVersion = "proxyd:{work}:version";

std::string key_of(const Id& id) { return concat("proxyd:{work}:job:", id.text()); }

op::Submit random_job() { return {.id = Id::random(), .request = {"head", "body"}}; }

template <class T>
testing::AssertionResult fails_with(const Result<T>& result, std::string_view words) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  return testing::AssertionResult(result.error().message.find(words) != std::string::npos)
         << result.error().message;
}

class RedisStore : public testing::Test {
 protected:
  explicit RedisStore(const std::filesystem::path& snapshot = {}) : server_(snapshot) {}
  void SetUp() override {
    Result<StorePtr> opened = server_.open();
    ASSERT_TRUE(opened) << opened.error().message;
    store_ = std::move(*opened);
  }

  Result<std::vector<Reply>> run(const std::vector<Operation>& batch) { return store_->run(batch, rules_); }
  Reply one(const Operation& operation) {
    const Result<std::vector<Reply>> replies = run({operation});
    EXPECT_TRUE(replies) << replies.error().message;
    return replies ? replies->at(0) : Reply();
  }
  Id submit() { return one(random_job()).jobs.at(0).status.id; }
  std::vector<Id> lease_all() {
    std::vector<Id> ids;
    for (const Job& job : one(op::Lease{kOwnLease, 100}).jobs) ids.push_back(job.status.id);
    return ids;
  }
  Outcome finish(const Id& id) {
    return one(op::Settle{.id = id, .lease = kOwnLease, .verdict = Verdict::done}).outcome;
  }
  int64_t pending() { return server_.ask({"XPENDING", kStream, "proxyd"}).elements.at(0).integer; }
  bool warns(std::string_view words) {
    const std::vector<std::string> warnings = (*server_.open())->warnings();
    return std::ranges::any_of(warnings, [&](auto& text) { return text.find(words) != std::string::npos; });
  }

  RedisHome server_;
  StorePtr store_;
  Rules rules_{.size = 10'000, .max_store = {kGiB}, .visibility_timeout = kForever, .keep = kForever};
};

TEST_F(RedisStore, AJobIsAnEntryThatIsReadAcknowledgedAndDeleted) {
  for (int round = 0; round < 5; ++round) {
    SetUp();
    const Id id = submit();
    EXPECT_EQ(server_.ask({"XLEN", kStream}).integer, 1);
    EXPECT_EQ(lease_all(), std::vector{id});
    EXPECT_EQ(pending(), 1);
    EXPECT_EQ(finish(id), Outcome::ok);
    EXPECT_EQ(pending(), 0);
    EXPECT_EQ(server_.ask({"XLEN", kStream}).integer, 0);
  }
  EXPECT_EQ(server_.ask({"XINFO", "CONSUMERS", kStream, "proxyd"}).elements.size(), 2U);
  rules_.keep = {};
  EXPECT_EQ(one(op::Tend{}).count, 5U);
  EXPECT_EQ(server_.ask({"DBSIZE"}).integer, 5) << "the version, three streams and the total of bytes";
}

TEST_F(RedisStore, QueuesAndDatabasesAreApart) {
  const std::vector<Operation> look{op::Look{submit()}};
  const auto outcome_in = [&](uint32_t database, std::string_view queue) {
    config::RedisServer address = server_.address();
    address.database = database;
    return (*open_redis_store(address, queue))->run(look, rules_)->at(0).outcome;
  };
  EXPECT_EQ(outcome_in(0, "work"), Outcome::ok);
  EXPECT_EQ(outcome_in(0, "other"), Outcome::unknown);
  EXPECT_EQ(outcome_in(3, "work"), Outcome::unknown);
}

TEST_F(RedisStore, LeasesLargeRequestsAFewAtATime) {
  for (int i = 0; i < 3; ++i)
    one(op::Submit{.id = Id::random(), .request = {"", std::string(16 * kMiB, 'x')}});
  const Reply first = one(op::Lease{kOwnLease, 5});
  EXPECT_EQ(first.jobs.size(), 2U);
  EXPECT_EQ(first.next_due, Duration{});
  EXPECT_EQ(lease_all().size(), 1U);
}

TEST_F(RedisStore, LoadsFlushedScriptsAgain) {
  server_.ask({"SCRIPT", "FLUSH"});
  const auto replies = run({random_job(), op::Lease{kOwnLease, 5}});
  ASSERT_TRUE(replies) << replies.error().message;
  EXPECT_EQ(replies->at(1).jobs.size(), 1U);
}

TEST_F(RedisStore, OutOfMemoryRefusesNewJobsWholeAndWorksOffTheOld) {
  const Id id = submit();
  const op::Submit refused = random_job();
  server_.ask({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_TRUE(fails_with(run({op::Lease{kOwnLease, 5}, refused}), "out of memory"));
  SetUp();
  EXPECT_EQ(server_.ask({"EXISTS", key_of(refused.id)}).integer, 0);
  EXPECT_EQ(one(op::Lease{kOwnLease, 5}).jobs.at(0).status.attempts, 1U);
  EXPECT_EQ(finish(id), Outcome::ok);
}

TEST_F(RedisStore, AServerThatRefusesWritesChangesNothing) {
  const Id id = submit();
  server_.ask({"CONFIG", "SET", "min-replicas-to-write", "1"});
  EXPECT_TRUE(fails_with(run({random_job(), op::Cancel{id}}), "NOREPLICAS"));
  server_.ask({"CONFIG", "SET", "min-replicas-to-write", "0"});
  SetUp();
  EXPECT_EQ(lease_all(), std::vector{id});
}

TEST_F(RedisStore, RefusesANewerFormatAndChangesNothing) {
  EXPECT_EQ(one(op::Look{}).outcome, Outcome::unknown);  // the first operation records the version
  EXPECT_EQ(server_.ask({"GET", kVersion}).text, concat(kFormatVersion));
  server_.ask({"SET", kVersion, "99"});
  EXPECT_TRUE(fails_with(run({random_job()}), "version 99, which is newer"));
  EXPECT_TRUE(fails_with(server_.open(), "version 99, which is newer"));
  EXPECT_EQ(server_.ask({"GET", kVersion}).text, "99");
  EXPECT_EQ(server_.ask({"DBSIZE"}).integer, 1);
}

TEST_F(RedisStore, NamesAKeyOfTheWrongTypeBeforeWriting) {
  server_.ask({"SET", "proxyd:{work}:state:queued", "text"});
  EXPECT_TRUE(fails_with(run({random_job()}), "proxyd:{work}:state:queued is damaged"));
  EXPECT_EQ(server_.ask({"DBSIZE"}).integer, 1);
}

TEST_F(RedisStore, StepsOverDamagedJobs) {
  server_.ask({"DEL", key_of(submit())});
  server_.ask({"SET", key_of(submit()), "text"});
  server_.ask({"HSET", key_of(submit()), "state", "many"});
  server_.ask({"XADD", kStream, "*", "some", "thing"});
  const Id sound = submit();
  EXPECT_EQ(one(op::Lease{kOwnLease, 1}).jobs.at(0).status.id, sound);
  const Census census = one(op::Tend{}).census;
  EXPECT_EQ(census.queued, 0U);
  EXPECT_EQ(census.bytes, kJobOverhead + random_job().request.size());
}

TEST_F(RedisStore, FindsJobsAgainAfterTheStreamWasMeddledWith) {
  const std::vector<redis::Command> meddlings = [] {
    std::vector<redis::Command> commands;
    commands.push_back({"XREADGROUP", "GROUP", "proxyd", "stranger", "STREAMS", kStream, ">"});
    commands.push_back({"XTRIM", kStream, "MAXLEN", "0"});
    commands.push_back({"XGROUP", "DESTROY", kStream, "proxyd"});
    commands.push_back({"DEL", kStream});
    return commands;
  }();
  submit();
  lease_all();
  for (const redis::Command& meddling : meddlings) {
    const Id id = submit();
    server_.ask(meddling);
    one(op::Tend{});
    EXPECT_EQ(lease_all(), std::vector{id}) << meddling.words().front();
  }
}

TEST_F(RedisStore, LogsInAsAUserAndNamesWhatItMayNotRun) {
  server_.ask({"ACL", "SETUSER", "ann", "on", ">sesame", "~proxyd:*", "+@all", "-config"});
  config::RedisServer address = server_.address();
  address.user = "ann";
  address.password = "barley";
  EXPECT_TRUE(fails_with(open_redis_store(address, "work"), "WRONGPASS"));
  EXPECT_FALSE(fails_with(open_redis_store(address, "work"), "barley"));
  address.password = "sesame";
  EXPECT_NE((*open_redis_store(address, "work"))->warnings().at(0).find("appendonly no"), std::string::npos);
  server_.ask({"ACL", "SETUSER", "ann", "-xdel"});
  EXPECT_TRUE(fails_with(open_redis_store(address, "work"), "may not run XDEL"));
}

TEST_F(RedisStore, WarnsOfEachWayToLoseJobs) {
  EXPECT_TRUE(warns("appendonly no"));
  server_.ask({"CONFIG", "SET", "appendonly", "yes"});
  EXPECT_TRUE(warns("appendfsync is everysec"));
  server_.ask({"CONFIG", "SET", "appendfsync", "always"});
  EXPECT_FALSE(warns(""));
  server_.ask({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"});
  server_.ask({"ACL", "SETUSER", "default", "-config"});
  EXPECT_TRUE(warns("may evict jobs"));
  EXPECT_TRUE(warns("CONFIG is forbidden"));
}

// Every release must open this file as it is, so it is never made again. Each job's ID is one digit repeated.
class RedisVersion1 : public RedisStore {
 protected:
  RedisVersion1() : RedisStore(PROXYD_SOURCE_DIR "/tests/fixtures/jobs-v1.rdb") {}
  static Id id(char digit) { return *Id::parse(std::string(Id::kLength, digit)); }

  Arena arena_;
};

TEST_F(RedisVersion1, KeepsItsStatusesAnswersAndKeys) {
  std::string found;
  for (const Job& job : one(op::List{.most = 10}).jobs)
    found += concat(job.status.id.text()[0], ' ', name_of(job.status.state), ' ', job.status.attempts, ", ");
  EXPECT_EQ(found, "5 queued 1, 0 queued 0, 1 running 1, 2 done 1, 3 dead 1, 4 cancelled 0, ");
  EXPECT_EQ(one(op::Look{id('5')}).jobs.at(0).status.error, "the backend answered 503");

  const Content answer = one(op::Look{id('2'), true}).jobs.at(0).content;
  http::ResponseHead head(arena_);
  ASSERT_TRUE(unpack(answer.head, head));
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(answer.body, "encoded");
  EXPECT_EQ(one(op::Look{id('3'), true}).jobs.at(0).content.body, "refused");
  const op::Submit again{.id = Id::random(), .key = "key", .fingerprint = "fingerprint"};
  EXPECT_EQ(one(again).jobs.at(0).status.id, id('2'));
}

TEST_F(RedisVersion1, DeliversItsRequests) {
  // These three leave every unfinished job due, whatever the date.
  EXPECT_EQ(one(op::Settle{.id = id('1'), .lease = kOwnLease, .verdict = Verdict::retry}).outcome,
            Outcome::ok);
  one(op::Revive{id('3')});
  one(op::Revive{id('5')});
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
  EXPECT_EQ(one(op::Tend{}).census.done, 5U);
}

}  // namespace
}  // namespace proxyd::jobs
