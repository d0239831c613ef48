#include "handlers/jobs/content.h"
#include "handlers/jobs/front/key_scope.h"
#include "handlers/jobs/sqlite/database.h"
#include "handlers/jobs/sqlite_factory.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

// Every release must read all of this file. Never regenerate it; add a file for each new format version.
TEST(SqliteFixture, Version1OpensWhole) {
  SqliteFactory home;
  std::filesystem::copy_file(PROXYD_SOURCE_DIR "/tests/fixtures/jobs-v1.sqlite", home.file());
  auto store = home.open();
  ASSERT_TRUE(store) << store.error().message;
  const auto one = [&](const Operation& operation) {
    return (*store)->run({&operation, 1}, {100, ByteSize{kMiB}, 1h, kForever})->at(0);
  };

  const std::vector<Job> jobs = one(op::List{std::nullopt, 9}).jobs;
  ASSERT_EQ(jobs.size(), 5U);
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Status& status = jobs[i].status;
    EXPECT_EQ(status.id.text(), std::string(Id::kLength, static_cast<char>('1' + i)));
    EXPECT_EQ(status.state, static_cast<State>(i));
    EXPECT_EQ(status.priority, i == 0 ? config::Priority::high : config::Priority::normal);
    EXPECT_EQ(status.attempts, (std::array{0U, 1U, 1U, 3U, 0U}[i]));
    EXPECT_EQ(status.answer_status, (std::array{0, 0, 201, 500, 0}[i]));
    EXPECT_EQ(status.received, WallTime(1'577'836'800s + static_cast<int>(i) * 1ms));
    EXPECT_EQ(status.summary, "POST /" + std::string(name_of(status.state)));
  }
  EXPECT_EQ(jobs[3].status.error, "the backend answered 500");

  Arena arena;
  const Content answer = one(op::Get{jobs[2].status.id, true}).jobs.at(0).content;
  http::ResponseHead response(arena);
  ASSERT_TRUE(unpack(answer.head, response));
  EXPECT_EQ(response.status, 201);
  EXPECT_EQ(answer.body, "the answer");

  http::RequestHead request(arena);
  request.method = "POST";
  request.target = "/done";
  op::Submit again = new_job();
  again.key = scoped_key("first", {}, {request.fields, request});
  again.fingerprint = fingerprint_of({pack(request), "done body"}, request.target);
  EXPECT_EQ(ids_in(one(again)), std::vector{jobs[2].status.id});

  EXPECT_EQ(one(op::Retry{jobs[3].status.id}).count, 1U);
  std::vector<std::string> requests;
  for (const Job& job : one(op::Lease{kLease, 9}).jobs) {
    ASSERT_TRUE(unpack(job.content.head, request));
    requests.push_back(std::string(request.target) + ": " + job.content.body);
  }
  EXPECT_EQ(requests,
            (std::vector<std::string>{"/queued: queued body", "/running: running body", "/dead: dead body"}));
}

Reply run_one(Store& store, const Operation& operation) {
  return store.run({&operation, 1}, {8, ByteSize{kMiB}, 1h, kForever})->at(0);
}

// 127.0.0.2 has a dead job and a queued one.
TEST(SqliteFixture, Version1WithSharesKeepsItsSharesAndTurns) {
  SqliteFactory home;
  std::filesystem::copy_file(PROXYD_SOURCE_DIR "/tests/fixtures/jobs-v1-shares.sqlite", home.file());
  const StorePtr store = std::move(*home.open());
  EXPECT_EQ(run_one(*store, job_from(0xffff'7f00'0002)).outcome, Outcome::over_share_of_size);
  EXPECT_EQ(run_one(*store, op::Lease{kLease, 9}).jobs.at(0).content.body, "queued body");
  EXPECT_EQ(run_one(*store, op::Purge{}).count, 1U);
  EXPECT_EQ(run_one(*store, job_from(0xffff'7f00'0002)).outcome, Outcome::ok);
}

TEST(SqliteFixture, Version1SurvivesAKillWhileItGetsTheAdditions) {
  constexpr const char* kFixture = PROXYD_SOURCE_DIR "/tests/fixtures/jobs-v1.sqlite";
  SqliteFactory opened;
  std::filesystem::copy_file(kFixture, opened.file());
  const StorePtr adding = std::move(*opened.open());
  const uint64_t log_size = std::filesystem::file_size(opened.log());
  ASSERT_GT(log_size, 0U);
  for (uint64_t eighths = 0; eighths <= 8; ++eighths) {
    SqliteFactory killed;
    std::filesystem::copy_file(kFixture, killed.file());
    std::filesystem::copy_file(opened.log(), killed.log());
    std::filesystem::resize_file(killed.log(), log_size * eighths / 8);
    auto store = killed.open();
    ASSERT_TRUE(store) << store.error().message;
    EXPECT_EQ(run_one(**store, job_from(1)).outcome, Outcome::ok);
    EXPECT_EQ(run_one(**store, op::List{std::nullopt, 9}).jobs.size(), 6U);
  }
}

TEST(SqliteFixture, AReleaseWithoutTheAdditionsCanStillUseTheStore) {
  SqliteFactory home;
  StorePtr store = std::move(*home.open());
  for (int count = 0; count < 2; ++count) run_one(*store, job_from(1));
  store.reset();
  {
    sqlite::Database earlier(home.file());
    EXPECT_EQ(earlier.number("PRAGMA user_version"), 1);
    EXPECT_EQ(earlier.number("SELECT count(*) FROM jobs WHERE state < 2 AND available <= 1577836800000"), 2);
    earlier.execute("UPDATE jobs SET state = 2 WHERE number = 1");
    earlier.execute(
        "INSERT INTO jobs (id, state, priority, received, changed, due, available, request_bytes, summary, "
        "key, fingerprint) VALUES (CAST(? AS TEXT), 0, 1, 9, 9, 9, 9, 0, x'', NULL, x'')",
        Id().text());
    ASSERT_FALSE(earlier.failure());
  }
  store = std::move(*home.open());
  EXPECT_EQ(run_one(*store, job_from(1)).outcome, Outcome::ok);
  EXPECT_EQ(run_one(*store, job_from(1)).outcome, Outcome::over_share_of_size);
  EXPECT_EQ(run_one(*store, op::Lease{kLease, 9}).jobs.size(), 3U);
}

}  // namespace
}  // namespace proxyd::jobs
