#include "handlers/jobs/sqlite/database.h"

#include <sqlite3.h>

#include <cerrno>

#include "core/base/text.h"

namespace proxyd::jobs::sqlite {
namespace {

int keep_path(sqlite3_vfs* /*vfs*/, const char* path, int room, char* out) {
  sqlite3_snprintf(room, out, "%s", path);
  return SQLITE_OK;
}

// The default VFS resolves /proc/self/fd/N to the folder's real path, which this user may be unable to
// traverse.
const char* vfs_that_keeps_paths() {
  static const char* const name = [] {
    static sqlite3_vfs vfs = *sqlite3_vfs_find("unix");
    vfs.zName = "proxyd";
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, 0);
    return vfs.zName;
  }();
  return name;
}

int note_log_size(void* pages_in_log, sqlite3* /*connection*/, const char* /*schema*/, int pages) {
  *static_cast<uint32_t*>(pages_in_log) = pages;
  return SQLITE_OK;
}

}  // namespace

Database::Database(const std::string& path) {
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
  check(sqlite3_open_v2(path.c_str(), &connection_, kFlags, vfs_that_keeps_paths()));
  if (failure_) return;
  check(sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
  // The hook replaces automatic checkpoints, whose failures SQLite does not report.
  sqlite3_wal_hook(connection_, note_log_size, &pages_in_log_);
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

void Database::execute_script(const std::string& sql) {
  if (!failure_) check(sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t Database::last_row_number() const { return sqlite3_last_insert_rowid(connection_); }

Result<> Database::checkpoint() {
  if (failure_) return *failure_;
  const int code = sqlite3_wal_checkpoint(connection_, "main");
  if (code != SQLITE_OK) return describe(code);
  pages_in_log_ = 0;
  return {};
}

void Database::checkpoint_on_close() {
  if (!failure_) check(sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr));
}

void Database::report_damage(std::string_view what) {
  if (!failure_) failure_ = Error{concat("it is damaged: ", what), EIO};
}

sqlite3_stmt* Database::prepared(const char* sql) {
  if (failure_) return nullptr;
  sqlite3_stmt*& statement = statements_[sql];
  if (!statement) {
    check(sqlite3_prepare_v3(connection_, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  }
  return statement;
}

void Database::check(int code) {
  if (code != SQLITE_OK && !failure_) failure_ = describe(code);
}

Error Database::describe(int code) const {
  if (code == SQLITE_IOERR_FSYNC) return {"cannot sync it to the disk", EIO};
  const std::string_view words = sqlite3_errmsg(connection_);
  switch (code & 0xff) {
    case SQLITE_FULL: return {"the disk is full", ENOSPC};
    case SQLITE_BUSY: return {"another program has it open", EWOULDBLOCK};
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return {concat("it is damaged: ", words), EIO};
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      if (const int cause = sqlite3_system_errno(connection_)) {
        return {concat(words, ": ", describe_errno(cause)), EIO};
      }
      [[fallthrough]];
    default: return {std::string(words), EIO};
  }
}

Database::Query::~Query() {
  if (!statement_) return;
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

bool Database::Query::next() {
  if (database_.failure_) return false;
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.check(code);
  return code == SQLITE_ROW;
}

int64_t Database::Query::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Database::Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (data) return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  if (sqlite3_errcode(database_.connection_) == SQLITE_NOMEM) database_.check(SQLITE_NOMEM);
  return {};
}

void Database::Query::bind_bytes(std::string_view value) {
  if (!statement_) return;
  const char* data = value.empty() ? "" : value.data();  // a null pointer would bind NULL
  database_.check(sqlite3_bind_blob64(statement_, ++bound_, data, value.size(), SQLITE_STATIC));
}

void Database::Query::bind_integer(int64_t value) {
  if (statement_) database_.check(sqlite3_bind_int64(statement_, ++bound_, value));
}

}  // namespace proxyd::jobs::sqlite
