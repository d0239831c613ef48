#pragma once

#include <array>
#include <chrono>
#include <vector>

#include "handlers/jobs/operations.h"
#include "handlers/jobs/sqlite/database.h"
#include "handlers/jobs/sqlite/shares.h"
#include "handlers/jobs/sqlite/turns.h"

namespace proxyd::jobs::sqlite {

// What changes about a job, and what names it.
struct Row {
  int64_t number = 0;
  Status status;
  int64_t available = 0;  // its turn if that is negative; else when it will be due, or its lease will end
  LeaseId lease{};
  uint64_t request_bytes = 0;
  uint64_t answer_bytes = 0;
  std::string fingerprint;
  ClientKey client = 0;
  bool has_share = false;
  int64_t turn = 0;  // at which it was last leased; 0 if it had none
};

// The statements on a store's tables, and the totals that follow. Only `recount` scans a table.
class Tables {
 public:
  explicit Tables(Database& database) : database_(database) {}

  void recount();
  uint64_t count(State state) const { return counts_.at(static_cast<size_t>(state)); }
  uint64_t bytes() const { return bytes_; }
  const Shares& shares() const { return shares_; }
  Turns& turns(config::Priority priority) { return turns_.at(static_cast<size_t>(priority)); }

  std::optional<Row> with_id(const Id& id);
  std::optional<Row> with_key(std::string_view key);
  std::vector<Row> oldest(State state, uint32_t most, WallTime received_from = {});
  // Those whose time has come, and that have no turn yet.
  std::vector<Row> newly_due(config::Priority priority, WallTime by, uint32_t most);
  std::vector<Row> available(config::Priority priority, WallTime by, uint32_t most);
  std::optional<int64_t> next_available(config::Priority priority);
  std::vector<Row> ended(WallTime by, uint32_t most);  // done or cancelled
  Content request(const Row& row);
  Content answer(const Row& row);

  Row insert(const op::Submit& job, WallTime now);
  // Saves the row, with all changes to it.
  void move(Row& row, State state, WallTime now);
  void save(const Row& row);
  void remove(Row& row);

  // These change the row, which is then to be saved.
  void drop_request(Row& row);
  void drop_answer(Row& row);
  void keep_answer(Row& row, const Content& answer);

  // Gives some free pages back to the file system, if there are many.
  void shrink();

 private:
  std::vector<Row> rows_of(Database::Query query);
  std::optional<Row> row_of(Database::Query& query);
  static Content content_of(Database::Query query);
  void set_bytes(Row& row, uint64_t request_bytes, uint64_t answer_bytes);
  // Replaces the row's part of the totals.
  void account(const Row& row, Shares::Usage before, Shares::Usage after);
  uint64_t& counter(State state) { return counts_.at(static_cast<size_t>(state)); }

  Database& database_;
  std::array<uint64_t, 5> counts_{};  // by state
  Shares shares_;
  std::array<Turns, 4> turns_;  // by priority
  uint64_t bytes_ = 0;
};

}  // namespace proxyd::jobs::sqlite
