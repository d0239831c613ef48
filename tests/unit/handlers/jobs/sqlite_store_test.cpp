#include <fstream>
#include <sstream>

#include "handlers/jobs/sqlite/database.h"
#include "handlers/jobs/sqlite_factory.h"

namespace proxyd::jobs {
namespace {

namespace fs = std::filesystem;

INSTANTIATE_TEST_SUITE_P(Sqlite, StoreContract,
                         testing::Values(MakeStoreFactory([] { return std::make_unique<SqliteFactory>(); })));

std::string read(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write(const fs::path& path, const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }

op::Submit job_of(size_t bytes) {
  op::Submit job = new_job();
  job.request.body.assign(bytes, 'x');
  return job;
}

class SqliteStore : public testing::Test {
 protected:
  SqliteStore() { open(); }

  void open() {
    store_.reset();
    auto opened = factory_.open();
    if (!opened) throw std::runtime_error(opened.error().message);
    store_ = std::move(*opened);
  }

  Result<std::vector<Reply>> attempt(const Operation& operation) {
    return store_->run({&operation, 1}, {1000, ByteSize::unlimited(), kForever, kForever});
  }

  Reply one(const Operation& operation) {
    auto replies = attempt(operation);
    if (!replies) throw std::runtime_error(replies.error().message);
    return replies->at(0);
  }

  // Leaves the files as a killed process would.
  void crash() {
    const std::string file = read(factory_.file());
    const std::string log = read(factory_.log());
    store_.reset();
    write(factory_.file(), file);
    write(factory_.log(), log);
  }

  void expect_error(const Error& error, std::string_view words) {
    EXPECT_TRUE(error.message.starts_with(fs::canonical(factory_.path()).string() + "/mail.sqlite: "))
        << error.message;
    EXPECT_NE(error.message.find(words), std::string::npos) << error.message;
  }

  void expect_refused_and_untouched(std::string_view words) {
    const std::string file = read(factory_.file());
    const std::string log = read(factory_.log());
    const auto opened = factory_.open();
    ASSERT_FALSE(opened);
    expect_error(opened.error(), words);
    EXPECT_TRUE(read(factory_.file()) == file && read(factory_.log()) == log);
  }

  SqliteFactory factory_;
  StorePtr store_;
};

TEST_F(SqliteStore, NeedsAFolder) {
  EXPECT_TRUE(open_sqlite_store(nullptr, "mail").error().message.starts_with("mail.sqlite has no folder"));
}

TEST_F(SqliteStore, IsOpenOnlyOnce) {
  EXPECT_EQ(factory_.open().error().code, EWOULDBLOCK);
  EXPECT_EQ(one(new_job()).outcome, Outcome::ok);
}

TEST_F(SqliteStore, MakesARestoredBackupPrivate) {
  one(new_job());
  crash();
  for (const auto& path : {factory_.file(), factory_.log()}) fs::permissions(path, fs::perms::all);
  open();
  for (const auto& entry : fs::directory_iterator(factory_.path())) {
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << entry.path();
  }
  EXPECT_EQ(one(op::Maintain{}).stats.queued, 1U);
}

TEST_F(SqliteStore, StartsAgainAfterBeingKilledWhileMakingTheFile) {
  store_.reset();
  fs::remove(factory_.file());
  write(factory_.path() / "mail.lock", "");
  write(factory_.path() / "mail.sqlite.new", "half");
  open();
  EXPECT_EQ(one(new_job()).outcome, Outcome::ok);
}

TEST_F(SqliteStore, ReplacesALostFileOnlyOnceItsLockIsDeleted) {
  one(new_job());
  store_.reset();
  fs::remove(factory_.file());
  expect_refused_and_untouched("put it back, or delete mail.lock to start empty");
  EXPECT_FALSE(fs::exists(factory_.file()));
  fs::remove(factory_.path() / "mail.lock");
  open();
  EXPECT_EQ(one(op::Maintain{}).stats.queued, 0U);
}

TEST_F(SqliteStore, RefusesADamagedFile) {
  for (int i = 0; i < 20; ++i) one(job_of(3000));
  store_.reset();
  const std::string whole = read(factory_.file());
  const std::string scribbled = std::string(whole).replace(whole.size() - 8192, 4096, 4096, '\xff');
  for (const std::string& bytes : {std::string(), std::string("text"), whole.substr(0, 50),
                                   whole.substr(0, 8192), whole.substr(0, whole.size() - 1), scribbled}) {
    SCOPED_TRACE(bytes.size());
    write(factory_.file(), bytes);
    expect_refused_and_untouched("damaged");
  }
  write(factory_.file(), whole);
  open();
  EXPECT_EQ(one(op::Maintain{}).stats.queued, 20U);
}

TEST_F(SqliteStore, RefusesAnotherProgramsDatabase) {
  store_.reset();
  write(factory_.file(), "");
  sqlite::Database(factory_.file()).execute_script("PRAGMA user_version = 1; CREATE TABLE jobs (title)");
  expect_refused_and_untouched("not a job store");
}

TEST_F(SqliteStore, RefusesANewerVersionInTheLogOrInTheFile) {
  store_.reset();
  sqlite::Database(factory_.file()).execute_script("PRAGMA user_version = 2");
  ASSERT_GT(fs::file_size(factory_.log()), 0U);
  expect_refused_and_untouched("format version 2, which is newer");
  {
    sqlite::Database newer(factory_.file());
    newer.execute_script("PRAGMA user_version = 3");
    newer.checkpoint_on_close();
  }
  ASSERT_FALSE(fs::exists(factory_.log()));
  expect_refused_and_untouched("format version 3, which is newer");
}

TEST_F(SqliteStore, KeepsTheLogOfAFileThatIsEmptyOrMissing) {
  one(new_job());
  crash();
  write(factory_.file(), "");
  expect_refused_and_untouched("it is empty");
  fs::remove(factory_.file());
  expect_refused_and_untouched("it is missing");
  EXPECT_FALSE(fs::exists(factory_.file()));
}

TEST_F(SqliteStore, FailsWhileItsFileIsGoneAndLosesNothing) {
  const Id id = one(new_job()).jobs.at(0).status.id;
  fs::rename(factory_.file(), factory_.path() / "away");
  expect_error(attempt(new_job()).error(), "deleted while in use");
  store_.reset();
  expect_refused_and_untouched("it is missing");
  fs::rename(factory_.path() / "away", factory_.file());
  open();
  EXPECT_EQ(ids_in(one(op::List{std::nullopt, 9})), std::vector{id});
}

TEST_F(SqliteStore, FailsOnceItsLogIsDeletedAndSavesWhatThatHeld) {
  const Id id = one(new_job()).jobs.at(0).status.id;
  fs::remove(factory_.log());
  expect_error(attempt(new_job()).error(), "mail.sqlite-wal was deleted");
  open();
  EXPECT_EQ(ids_in(one(op::List{std::nullopt, 9})), std::vector{id});
}

TEST_F(SqliteStore, FailsOnceItsFileIsWrittenTo) {
  write(factory_.file(), "text");
  expect_error(attempt(new_job()).error(), "another program wrote to it");
  store_.reset();
  EXPECT_EQ(read(factory_.file()), "text");
}

TEST_F(SqliteStore, DoesNotApplyItsLogToAFileThatReplacedItsOwn) {
  const Id id = one(new_job()).jobs.at(0).status.id;
  open();
  fs::copy_file(factory_.file(), factory_.path() / "backup");
  one(new_job());
  fs::rename(factory_.path() / "backup", factory_.file());
  expect_error(attempt(new_job()).error(), "replaced while in use");
  open();
  EXPECT_EQ(ids_in(one(op::List{std::nullopt, 9})), std::vector{id});
  EXPECT_GT(fs::file_size(factory_.path() / "mail.sqlite-wal.old"), 0U);
}

TEST_F(SqliteStore, WritesNothingForNoChangeAndLittleForARenewal) {
  const Id id = one(job_of(4 * kMiB)).jobs.at(0).status.id;
  open();
  for (const Operation& idle : std::vector<Operation>{op::Get{id}, op::Maintain{}, op::Lease{kLease, 0}})
    one(idle);
  EXPECT_EQ(fs::file_size(factory_.log()), 0U);
  one(op::Lease{kLease, 1});
  EXPECT_EQ(one(op::Renew{id, kLease}).outcome, Outcome::ok);
  EXPECT_LT(fs::file_size(factory_.log()), 64 * kKiB);
}

TEST_F(SqliteStore, BoundsItsLogAndGivesSpaceBack) {
  for (int i = 0; i < 40; ++i) one(job_of(kMiB));
  EXPECT_LT(fs::file_size(factory_.log()), 20 * kMiB);
  EXPECT_EQ(one(op::Purge{std::nullopt, State::queued}).count, 40U);
  for (int i = 0; i < 10; ++i) one(op::Maintain{});
  store_.reset();
  EXPECT_LT(fs::file_size(factory_.file()), 9 * kMiB);
}

}  // namespace
}  // namespace proxyd::jobs
