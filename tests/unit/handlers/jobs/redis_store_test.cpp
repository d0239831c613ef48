#include "handlers/jobs/redis_queue.h"

namespace proxyd::jobs {
namespace {

INSTANTIATE_TEST_SUITE_P(Redis, StoreContract,
                         testing::Values(MakeStoreFactory([] { return std::make_unique<RedisFactory>(); })));

constexpr std::string_view kVersion = "proxyd:{work}:version";

std::string key_of(const Id& id) { return concat("proxyd:{work}:job:", id.text()); }

template <class T>
testing::AssertionResult fails_with(const Result<T>& result, std::string_view words) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  return testing::AssertionResult(result.error().message.find(words) != std::string::npos)
         << result.error().message;
}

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
  settings_.keep = {};
  EXPECT_EQ(one(op::Maintain{}).count, 5U);
  EXPECT_EQ(server_.ask({"DBSIZE"}).integer, 6)
      << "the version, three streams, the total of bytes and the marks";
}

TEST_F(RedisStore, QueuesAndDatabasesAreApart) {
  const std::vector<Operation> get{op::Get{submit()}};
  const auto outcome_in = [&](uint32_t database, std::string_view queue) {
    config::RedisServer address = server_.address();
    address.database = database;
    return (*open_redis_store(address, queue))->run(get, settings_)->at(0).outcome;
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

TEST_F(RedisStore, OutOfMemoryRefusesNewJobsAtomicallyAndCompletesOldOnes) {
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
  EXPECT_EQ(one(op::Get{}).outcome, Outcome::unknown);  // the first operation records the version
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

TEST_F(RedisStore, SkipsDamagedJobs) {
  server_.ask({"DEL", key_of(submit())});
  server_.ask({"SET", key_of(submit()), "text"});
  server_.ask({"HSET", key_of(submit()), "state", "many"});
  server_.ask({"XADD", kStream, "*", "some", "thing"});
  const Id sound = submit();
  EXPECT_EQ(one(op::Lease{kOwnLease, 1}).jobs.at(0).status.id, sound);
  const QueueStats stats = one(op::Maintain{}).stats;
  EXPECT_EQ(stats.queued, 0U);
  EXPECT_EQ(stats.bytes, kJobOverhead + random_job().request.size());
}

TEST_F(RedisStore, RecoversJobsAfterAnotherProgramChangedTheStream) {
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
    server_.ask({"ZREM", "proxyd:{work}:due:normal", id.text()});  // so that only its entry leads to it
    server_.ask(meddling);
    one(op::Maintain{});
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

TEST_F(RedisStore, TakesJobsOnlyWhileTheServerSyncsThem) {
  const Id stored = submit();
  settings_.is_durable = true;
  const auto expect_refusal = [&](std::string_view cure) {
    const op::Submit job = random_job();
    const auto replies = run({op::Get{stored}, job, op::Get{job.id}});
    EXPECT_EQ(ids_in(replies->at(0)), std::vector{stored});
    EXPECT_EQ(replies->at(1).outcome, Outcome::not_durable);
    EXPECT_EQ(replies->at(2).outcome, Outcome::unknown);
    EXPECT_TRUE(warns(cure)) << cure;
  };
  expect_refusal("set appendonly yes and appendfsync always");
  server_.ask({"CONFIG", "SET", "rdb-key-save-delay", "100000000"});
  server_.ask({"CONFIG", "SET", "appendonly", "yes", "appendfsync", "always"});
  expect_refusal("first append-only file");
  server_.ask({"CONFIG", "SET", "appendonly", "no", "rdb-key-save-delay", "0"});
  server_.ask({"CONFIG", "SET", "appendonly", "yes"});
  wait_until([&] { return one(random_job()).outcome == Outcome::ok; });
  EXPECT_FALSE(warns(""));

  server_.ask({"CONFIG", "SET", "appendfsync", "everysec"});
  expect_refusal("set appendfsync always");
  server_.ask({"CONFIG", "SET", "appendfsync", "always", "no-appendfsync-on-rewrite", "yes"});
  expect_refusal("set no-appendfsync-on-rewrite no");
  server_.ask({"CONFIG", "SET", "no-appendfsync-on-rewrite", "no"});
  EXPECT_EQ(one(random_job()).outcome, Outcome::ok);
}

TEST_F(RedisStore, RefusesJobsIfItConnectsDuringTheFirstAofRewrite) {
  submit();
  settings_.is_durable = true;
  server_.ask({"CONFIG", "SET", "rdb-key-save-delay", "100000000"});
  server_.ask({"CONFIG", "SET", "appendonly", "yes", "appendfsync", "always"});
  SetUp();
  EXPECT_EQ(one(random_job()).outcome, Outcome::not_durable);
  EXPECT_EQ(store_->sync_defect(), ipc::SyncDefect::first_file);
  server_.ask({"CONFIG", "SET", "appendonly", "no"});
}

TEST_F(RedisStore, JudgesDurabilityByWhicheverQueriesArePermitted) {
  settings_.is_durable = true;
  server_.ask({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"});
  const auto submit_without = [&](std::string_view one_command, std::string_view other) {
    server_.ask({"ACL", "SETUSER", "default", "+@all", one_command, other});
    SetUp();
    return one(random_job()).outcome;
  };
  for (const std::string_view forbidden : {"-config|get", "-info"}) {
    EXPECT_EQ(submit_without(forbidden, forbidden), Outcome::not_durable);
    EXPECT_TRUE(warns("may evict jobs"));
  }
  EXPECT_EQ(submit_without("-config|get", "-info"), Outcome::ok);
  EXPECT_TRUE(warns("cannot tell whether the server persists"));
  server_.ask({"CONFIG", "SET", "appendonly", "yes"});
  wait_until([&] { return submit_without("-config|get", "+info") == Outcome::ok; });
  EXPECT_TRUE(warns("CONFIG is forbidden"));
}

TEST_F(RedisStore, FreesTheShareOfAJobThatAnEarlierReleaseRemoved) {
  settings_.size = 8;
  const op::Submit removed = job_from(1);
  ASSERT_TRUE(run({removed, job_from(1), op::Maintain{}}));
  server_.ask({"DEL", key_of(removed.id)});
  server_.ask({"ZREM", "proxyd:{work}:state:queued", removed.id.text()});
  server_.ask({"HDEL", "proxyd:{work}:bytes", removed.id.text()});
  server_.ask({"HSET", "proxyd:{work}:bytes", "total", concat(kNewJobBytes)});
  one(op::Maintain{});
  EXPECT_EQ(one(job_from(1)).outcome, Outcome::ok);
  EXPECT_EQ(one(job_from(1)).outcome, Outcome::over_share_of_size);
}

}  // namespace
}  // namespace proxyd::jobs
