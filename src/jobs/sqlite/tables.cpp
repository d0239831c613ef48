#include "jobs/sqlite/tables.h"

#include "jobs/sqlite/schema.h"
#include "jobs/store.h"

// In the order in which row_of() reads them.
#define SELECT_ROWS                                                                             \
  "SELECT number, id, state, priority, attempts, received, changed, due, answer_status, kept, " \
  "error, summary, available, lease, request_bytes, answer_bytes, fingerprint FROM jobs "

namespace proxyd::jobs::sqlite {
namespace {

// A busy queue reuses this much at once, so it is not worth giving back.
constexpr int64_t kSparePages = 8 * kMiB / kPageSize;

int64_t stored(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

WallTime time_from(int64_t milliseconds) { return WallTime(std::chrono::milliseconds(milliseconds)); }

bool is_state(int64_t number) { return number >= 0 && number <= static_cast<int64_t>(State::cancelled); }

}  // namespace

void Tables::recount() {
  counts_ = {};
  bytes_ = 0;
  auto jobs = database_.query("SELECT state, request_bytes + answer_bytes FROM jobs");
  while (jobs.next()) {
    if (!is_state(jobs.integer(0))) return database_.report_damage("a job has no valid state");
    ++counts_.at(jobs.integer(0));
    bytes_ += kJobOverhead + jobs.integer(1);
  }
}

std::optional<Row> Tables::with_id(const Id& id) {
  auto query = database_.query(SELECT_ROWS "INDEXED BY by_id WHERE id = CAST(? AS TEXT)", id.text());
  return row_of(query);
}

std::optional<Row> Tables::with_key(std::string_view key) {
  auto query = database_.query(SELECT_ROWS "INDEXED BY by_key WHERE key = ?", key);
  return row_of(query);
}

std::vector<Row> Tables::oldest(State state, uint32_t most, WallTime received_from) {
  return rows_of(database_.query(
      SELECT_ROWS "INDEXED BY by_state WHERE state = +? AND received >= ? ORDER BY received, number LIMIT ?",
      state, stored(received_from), most));
}

std::vector<Row> Tables::available(config::Priority priority, WallTime by, uint32_t most) {
  return rows_of(database_.query(SELECT_ROWS
                                 "INDEXED BY to_lease WHERE state < 2 AND priority = ? AND available <= ? "
                                 "ORDER BY available, number LIMIT ?",
                                 priority, stored(by), most));
}

std::optional<WallTime> Tables::next_available(config::Priority priority) {
  const auto first = database_.number(
      "SELECT available FROM jobs INDEXED BY to_lease WHERE state < 2 AND priority = ? "
      "ORDER BY available LIMIT 1",
      priority);
  if (!first) return std::nullopt;
  return time_from(*first);
}

std::vector<Row> Tables::ended(WallTime by, uint32_t most) {
  return rows_of(database_.query(SELECT_ROWS
                                 "INDEXED BY to_expire WHERE (state = 2 OR state = 4) AND changed <= ? "
                                 "ORDER BY changed LIMIT ?",
                                 stored(by), most));
}

Content Tables::request(const Row& row) {
  return content_of(database_.query("SELECT head, body FROM requests WHERE job = ?", row.number));
}

Content Tables::answer(const Row& row) {
  return content_of(database_.query("SELECT head, body FROM answers WHERE job = ?", row.number));
}

Row Tables::insert(const op::Submit& job, WallTime now) {
  database_.execute(
      "INSERT INTO jobs (id, state, priority, received, changed, due, available, request_bytes, summary, "
      "key, fingerprint) VALUES (CAST(?1 AS TEXT), 0, ?2, ?3, ?3, ?3, ?3, ?4, ?5, nullif(?6, x''), ?7)",
      job.id.text(), job.priority, stored(now), job.request.size(), job.summary, job.key, job.fingerprint);
  const int64_t number = database_.last_row_number();
  database_.execute("INSERT INTO requests VALUES (?, ?, ?)", number, job.request.head, job.request.body);
  ++counter(State::queued);
  bytes_ += kJobOverhead + job.request.size();
  return {.number = number,
          .status = {.id = job.id,
                     .priority = job.priority,
                     .received = now,
                     .changed = now,
                     .due = now,
                     .summary = job.summary},
          .available = now,
          .request_bytes = job.request.size(),
          .fingerprint = job.fingerprint};
}

void Tables::move(Row& row, State state, WallTime now) {
  --counter(row.status.state);
  ++counter(state);
  row.status.state = state;
  row.status.changed = now;
  save(row);
}

void Tables::save(const Row& row) {
  const Status& status = row.status;
  database_.execute(
      "UPDATE jobs SET state = ?, attempts = ?, changed = ?, due = ?, answer_status = ?, kept = ?, "
      "error = ?, available = ?, lease = ?, request_bytes = ?, answer_bytes = ? WHERE number = ?",
      status.state, status.attempts, stored(status.changed), stored(status.due), status.answer_status,
      status.kept, status.error, stored(row.available), row.lease, row.request_bytes, row.answer_bytes,
      row.number);
}

void Tables::remove(Row& row) {
  drop_request(row);
  drop_answer(row);
  database_.execute("DELETE FROM jobs WHERE number = ?", row.number);
  --counter(row.status.state);
  bytes_ -= kJobOverhead;
}

void Tables::drop_request(Row& row) {
  database_.execute("DELETE FROM requests WHERE job = ?", row.number);
  bytes_ -= std::exchange(row.request_bytes, 0);
}

void Tables::drop_answer(Row& row) {
  database_.execute("DELETE FROM answers WHERE job = ?", row.number);
  bytes_ -= std::exchange(row.answer_bytes, 0);
  row.status.kept = Kept::nothing;
}

void Tables::keep_answer(Row& row, const Content& answer) {
  database_.execute("INSERT INTO answers VALUES (?, ?, ?)", row.number, answer.head, answer.body);
  row.answer_bytes = answer.size();
  bytes_ += answer.size();
}

void Tables::shrink() {
  if (database_.number("PRAGMA freelist_count") > kSparePages)
    database_.execute("PRAGMA incremental_vacuum(1024)");
}

std::vector<Row> Tables::rows_of(Database::Query query) {
  std::vector<Row> rows;
  while (auto row = row_of(query)) rows.push_back(std::move(*row));
  return rows;
}

std::optional<Row> Tables::row_of(Database::Query& query) {
  if (!query.next()) return std::nullopt;
  const auto id = Id::parse(query.bytes(1));
  if (!id || !is_state(query.integer(2))) {
    database_.report_damage("a job has no valid ID or state");
    return std::nullopt;
  }
  return Row{.number = query.integer(0),
             .status = {.id = *id,
                        .state = static_cast<State>(query.integer(2)),
                        .priority = static_cast<config::Priority>(query.integer(3)),
                        .attempts = static_cast<uint32_t>(query.integer(4)),
                        .received = time_from(query.integer(5)),
                        .changed = time_from(query.integer(6)),
                        .due = time_from(query.integer(7)),
                        .answer_status = static_cast<uint16_t>(query.integer(8)),
                        .kept = static_cast<Kept>(query.integer(9)),
                        .error = query.bytes(10),
                        .summary = query.bytes(11)},
             .available = time_from(query.integer(12)),
             .lease = static_cast<LeaseId>(query.integer(13)),
             .request_bytes = static_cast<uint64_t>(query.integer(14)),
             .answer_bytes = static_cast<uint64_t>(query.integer(15)),
             .fingerprint = query.bytes(16)};
}

// A missing row gives an empty head, which does not unpack. So it fails its own job, and no other.
Content Tables::content_of(Database::Query query) {
  if (!query.next()) return {};
  return {query.bytes(0), query.bytes(1)};
}

}  // namespace proxyd::jobs::sqlite
