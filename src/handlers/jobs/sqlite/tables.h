#pragma once

#include <array>
#include <chrono>
#include <vector>

#include "handlers/jobs/operations.h"
#include "handlers/jobs/sqlite/database.h"
#include "handlers/jobs/sqlite/shares.h"
#include "handlers/jobs/sqlite/turns.h"

namespace proxyd::jobs::sqlite {

// A row of the `jobs` table: a job without its request and answer.
struct Row {
  int64_t number = 0;
  Status status;
  // The job's turn if negative. Otherwise, the time when the job is due or its lease ends.
  int64_t available = 0;
  LeaseId lease{};
  uint64_t request_bytes = 0;
  uint64_t answer_bytes = 0;
  std::string fingerprint;
  ClientKey client = 0;
  bool has_share = false;
  int64_t turn = 0;  // the turn at which the job was last leased, or 0
};

// Runs the SQL statements on a store's tables, and keeps running totals in memory. Only recount() scans a
// whole table.
class Tables {
 public:
  explicit Tables(Database& database) : database_(database) {}

  void recount();
  uint64_t count(State state) const { return counts_.at(static_cast<size_t>(state)); }
  uint64_t bytes() const { return bytes_; }
  const ClientShares& shares() const { return shares_; }
  FairTurns& turns(config::Priority priority) { return turns_.at(static_cast<size_t>(priority)); }

  std::optional<Row> find_by_id(const Id& id);
  std::optional<Row> find_by_key(std::string_view key);
  std::vector<Row> oldest(State state, uint32_t limit, WallTime received_from = {});
  // Returns jobs that are due but have no turn yet.
  std::vector<Row> newly_due(config::Priority priority, WallTime by, uint32_t limit);
  std::vector<Row> available(config::Priority priority, WallTime by, uint32_t limit);
  std::optional<int64_t> next_available(config::Priority priority);
  std::vector<Row> ended(WallTime by, uint32_t limit);  // done or cancelled
  Content request(const Row& row);
  Content answer(const Row& row);

  Row insert(const op::Submit& job, WallTime now);
  // Changes the job's state, and saves the row with any other changes.
  void move(Row& row, State state, WallTime now);
  void save(const Row& row);
  void remove(Row& row);

  // The next three change `row`, which the caller must then save.
  void drop_request(Row& row);
  void drop_answer(Row& row);
  void keep_answer(Row& row, const Content& answer);

  // Returns some free pages to the file system, if there are many.
  void shrink();

 private:
  std::vector<Row> rows_of(Database::Query query);
  std::optional<Row> row_of(Database::Query& query);
  static Content content_of(Database::Query query);
  void set_bytes(Row& row, uint64_t request_bytes, uint64_t answer_bytes);
  // Replaces the row's contribution to the totals.
  void account(const Row& row, ClientShares::Usage before, ClientShares::Usage after);
  uint64_t& counter(State state) { return counts_.at(static_cast<size_t>(state)); }

  Database& database_;
  std::array<uint64_t, 5> counts_{};  // by state
  ClientShares shares_;
  std::array<FairTurns, 4> turns_;  // by priority
  uint64_t bytes_ = 0;
};

}  // namespace proxyd::jobs::sqlite
