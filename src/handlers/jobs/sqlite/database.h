#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/base/pinned.h"
#include "core/base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace proxyd::jobs::sqlite {

// A SQLite connection. It records its first failure and does nothing afterwards, so a caller checks only
// once, at the end, and no statement can run outside a transaction that SQLite has rolled back.
class Database : Pinned {
 public:
  class Query;

  // The file must exist. The kernel, not SQLite, resolves symbolic links in `path`.
  explicit Database(const std::string& path);
  ~Database();

  // `sql` must be a string literal, since prepared statements are cached by its address. Values are integers,
  // enums, or byte strings that outlive the query.
  template <class... Values>
  Query query(const char* sql, const Values&... values);
  template <class... Values>
  void execute(const char* sql, const Values&... values);
  // Returns the first column of the first row.
  template <class... Values>
  std::optional<int64_t> number(const char* sql, const Values&... values);
  void execute_script(const std::string& sql);
  int64_t last_row_number() const;

  uint32_t pages_in_log() const { return pages_in_log_; }
  // Moves the write-ahead log's pages into the database file. The connection stays usable if this fails.
  Result<> checkpoint();
  // Makes closing run a checkpoint. By default, closing leaves the file and its log unchanged.
  void checkpoint_on_close();

  void report_damage(std::string_view what);
  const std::optional<Error>& failure() const { return failure_; }

 private:
  sqlite3_stmt* prepared(const char* sql);
  void check(int code);
  Error describe(int code) const;

  sqlite3* connection_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
  uint32_t pages_in_log_ = 0;
  std::optional<Error> failure_;
};

// One use of a prepared statement.
class Database::Query : Pinned {
 public:
  template <class... Values>
  Query(Database& database, sqlite3_stmt* statement, const Values&... values)
      : database_(database), statement_(statement) {
    (bind(values), ...);
  }
  ~Query();

  // Steps to the next row. Returns false after the last row, and on failure.
  bool next();
  int64_t integer(int column) const;
  std::string bytes(int column) const;

 private:
  template <class Value>
  void bind(const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      bind_bytes(value);
    } else {
      bind_integer(static_cast<int64_t>(value));
    }
  }
  void bind_bytes(std::string_view value);
  void bind_integer(int64_t value);

  Database& database_;
  sqlite3_stmt* statement_;  // null if the database had failed
  int bound_ = 0;
};

template <class... Values>
Database::Query Database::query(const char* sql, const Values&... values) {
  return Query(*this, prepared(sql), values...);
}

template <class... Values>
void Database::execute(const char* sql, const Values&... values) {
  Query rows = query(sql, values...);
  while (rows.next()) {
  }
}

template <class... Values>
std::optional<int64_t> Database::number(const char* sql, const Values&... values) {
  Query rows = query(sql, values...);
  if (!rows.next()) return std::nullopt;
  return rows.integer(0);
}

}  // namespace proxyd::jobs::sqlite
