#include "handlers/jobs/store.h"

#include "core/base/text.h"
#include "handlers/jobs/sqlite/batch.h"
#include "handlers/jobs/sqlite/files.h"
#include "handlers/jobs/sqlite/schema.h"

namespace proxyd::jobs {
namespace sqlite {
namespace {

constexpr uint32_t kCheckpointPages = 16 * kMiB / kPageSize;

// Exclusive locking keeps other programs out: a second writer can, rarely, corrupt the file in SQLite 3.40,
// and a reader would let the log grow. This mode also needs no -shm file.
constexpr const char* kSettings = R"(
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = FULL;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -2048;
PRAGMA journal_size_limit = 33554432;
PRAGMA secure_delete = ON;
PRAGMA trusted_schema = OFF;
)";

bool adds_jobs(std::span<const Operation> batch) {
  return std::ranges::any_of(batch,
                             [](const Operation& one) { return std::holds_alternative<op::Submit>(one); });
}

// A Store in a SQLite file. Each batch is one transaction.
class SqliteStore final : public Store {
 public:
  explicit SqliteStore(StoreFiles files) : files_(std::move(files)), database_(files_.path_for_sqlite()) {}

  ~SqliteStore() override {
    if ((is_healthy_ && files_.check_unmodified()) || files_.lost_log()) database_.checkpoint_on_close();
  }

  Result<> open() {
    if (auto loaded = load(); !loaded) return files_.with_path(loaded.error());
    is_healthy_ = true;
    return {};
  }

  Result<std::vector<Reply>> run(std::span<const Operation> batch, const StoreSettings& settings) override {
    if (!is_healthy_) return files_.with_path({"it failed earlier, and must be opened again", EIO});
    auto replies = commit(batch, settings);
    if (replies) return replies;
    is_healthy_ = false;
    return files_.with_path(replies.error());
  }

 private:
  Result<> load() {
    database_.execute_script(kSettings);
    // The log may hold a newer version than the file's header.
    const auto version = database_.number("PRAGMA user_version");
    if (!version) return *database_.failure();
    if (auto known = check_version(*version); !known) return known;
    check_pages();
    // A copy made with VACUUM INTO is not in WAL mode.
    database_.execute_script("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE");
    if (!database_.number("SELECT 1 FROM sqlite_schema WHERE name = 'clock'"))
      database_.execute_script(kSchemaAdditions);
    tables_.recount();
    clock_.load();
    database_.execute("COMMIT");
    if (database_.failure()) return *database_.failure();
    // The directory entries of the file and its log must be durable too, and SQLite ignores a failure to sync
    // them.
    if (auto synced = files_.sync_folder(); !synced) return synced;
    if (auto marked = files_.mark_as_created(); !marked) return marked;
    return files_.record_state();
  }

  // Reads the whole file, so that no job is accepted into a store that is too damaged to return it.
  void check_pages() {
    auto verdict = database_.query("PRAGMA quick_check(1)");
    if (verdict.next() && verdict.bytes(0) != "ok") database_.report_damage("it fails SQLite's quick_check");
  }

  Result<std::vector<Reply>> commit(std::span<const Operation> operations, const StoreSettings& settings) {
    if (auto unmodified = files_.check_unmodified(); !unmodified) return unmodified.error();
    // While checkpoints fail, new jobs are refused, but stored jobs can still be read and delivered.
    if (auto room = checkpoint_if_needed(); !room && adds_jobs(operations)) return room.error();

    std::vector<Reply> replies;
    replies.reserve(operations.size());
    if (std::exchange(syncs_commits_, settings.is_durable) != settings.is_durable)
      database_.execute_script(syncs_commits_ ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    database_.execute("BEGIN IMMEDIATE");
    Batch batch(tables_, clock_, settings);
    for (const Operation& operation : operations) replies.push_back(std::visit(batch, operation));
    database_.execute("COMMIT");
    if (database_.failure()) return *database_.failure();

    if (auto in_place = files_.check_in_place(); !in_place) return in_place.error();
    if (auto noted = files_.record_state(); !noted) return noted.error();
    return replies;
  }

  Result<> checkpoint_if_needed() {
    if (log_size_known_ && database_.pages_in_log() < kCheckpointPages) return {};
    auto emptied = database_.checkpoint();
    if (emptied) log_size_known_ = true;
    return emptied;
  }

  StoreFiles files_;  // first, so that its lock outlasts the connection
  Database database_;
  Tables tables_{database_};
  StoreClock clock_{database_};
  bool is_healthy_ = false;
  bool syncs_commits_ = true;
  bool log_size_known_ = false;  // a log left by an earlier process may have any size
};

}  // namespace
}  // namespace sqlite

Result<StorePtr> open_sqlite_store(const os::SharedFd& folder, std::string_view queue) {
  if (!folder || !*folder) {
    return Error{concat(queue, ".sqlite has no folder: state_dir must be one that `user` can write to"),
                 ENOENT};
  }
  // The given descriptor may be O_PATH, which cannot be synced.
  os::Fd readable(openat(folder->get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!readable) return system_error(concat("cannot open the folder of ", queue, ".sqlite"), errno);

  sqlite::StoreFiles files(std::move(readable), queue);
  if (auto prepared = files.prepare(); !prepared) return files.with_path(prepared.error());
  auto store = std::make_unique<sqlite::SqliteStore>(std::move(files));
  if (auto opened = store->open(); !opened) return opened.error();
  return StorePtr(std::move(store));
}

}  // namespace proxyd::jobs
