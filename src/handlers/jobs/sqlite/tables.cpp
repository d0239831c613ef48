#include "handlers/jobs/sqlite/tables.h"

#include "handlers/jobs/sqlite/schema.h"
#include "handlers/jobs/store.h"

// The columns are in the order that row_of() reads them.
#define SELECT_ROWS                                                                             \
  "SELECT number, id, state, priority, attempts, received, changed, due, answer_status, kept, " \
  "error, summary, available, lease, request_bytes, answer_bytes, fingerprint, "                \
  "client, has_share, turn FROM jobs "

namespace proxyd::jobs::sqlite {
namespace {

// A busy queue soon reuses this many free pages, so they are not worth releasing.
constexpr int64_t kSparePages = 8 * kMiB / kPageSize;

ClientShares::Usage usage_of(const Row& row) {
  const bool may_be_queued = !is_finished(row.status.state) || row.status.state == State::dead;
  return {.jobs = may_be_queued ? 1U : 0U, .bytes = kJobOverhead + row.request_bytes + row.answer_bytes};
}

bool is_state(int64_t number) { return number >= 0 && number <= static_cast<int64_t>(State::cancelled); }

}  // namespace

void Tables::recount() {
  auto jobs = database_.query(
      "SELECT state, request_bytes, answer_bytes, client, has_share, priority, available FROM jobs");
  while (jobs.next()) {
    if (!is_state(jobs.integer(0)) || static_cast<uint64_t>(jobs.integer(5)) >= turns_.size())
      return database_.report_damage("a job has no valid state or priority");
    const Row row{.status = {.state = static_cast<State>(jobs.integer(0))},
                  .request_bytes = static_cast<uint64_t>(jobs.integer(1)),
                  .answer_bytes = static_cast<uint64_t>(jobs.integer(2)),
                  .client = static_cast<ClientKey>(jobs.integer(3)),
                  .has_share = jobs.integer(4) != 0};
    ++counter(row.status.state);
    account(row, {}, usage_of(row));
    if (!is_finished(row.status.state) && jobs.integer(6) < 0)
      turns_.at(jobs.integer(5)).restore(row.client, jobs.integer(6));
  }
}

std::optional<Row> Tables::find_by_id(const Id& id) {
  auto query = database_.query(SELECT_ROWS "INDEXED BY by_id WHERE id = CAST(? AS TEXT)", id.text());
  return row_of(query);
}

std::optional<Row> Tables::find_by_key(std::string_view key) {
  auto query = database_.query(SELECT_ROWS "INDEXED BY by_key WHERE key = ?", key);
  return row_of(query);
}

std::vector<Row> Tables::oldest(State state, uint32_t limit, WallTime received_from) {
  return rows_of(database_.query(
      SELECT_ROWS "INDEXED BY by_state WHERE state = +? AND received >= ? ORDER BY received, number LIMIT ?",
      state, to_millis(received_from), limit));
}

std::vector<Row> Tables::newly_due(config::Priority priority, WallTime by, uint32_t limit) {
  return rows_of(database_.query(SELECT_ROWS
                                 "INDEXED BY to_lease WHERE state < 2 AND priority = ? "
                                 "AND available BETWEEN 0 AND ? ORDER BY available, number LIMIT ?",
                                 priority, to_millis(by), limit));
}

std::vector<Row> Tables::available(config::Priority priority, WallTime by, uint32_t limit) {
  return rows_of(database_.query(SELECT_ROWS
                                 "INDEXED BY to_lease WHERE state < 2 AND priority = ? AND available <= ? "
                                 "ORDER BY available, number LIMIT ?",
                                 priority, to_millis(by), limit));
}

std::optional<int64_t> Tables::next_available(config::Priority priority) {
  return database_.number(
      "SELECT available FROM jobs INDEXED BY to_lease WHERE state < 2 AND priority = ? "
      "ORDER BY available LIMIT 1",
      priority);
}

std::vector<Row> Tables::ended(WallTime by, uint32_t limit) {
  return rows_of(database_.query(SELECT_ROWS
                                 "INDEXED BY to_expire WHERE (state = 2 OR state = 4) AND changed <= ? "
                                 "ORDER BY changed LIMIT ?",
                                 to_millis(by), limit));
}

Content Tables::request(const Row& row) {
  return content_of(database_.query("SELECT head, body FROM requests WHERE job = ?", row.number));
}

Content Tables::answer(const Row& row) {
  return content_of(database_.query("SELECT head, body FROM answers WHERE job = ?", row.number));
}

Row Tables::insert(const op::Submit& job, WallTime now) {
  Row row{.status = {.id = job.id,
                     .priority = job.priority,
                     .received = now,
                     .changed = now,
                     .due = now,
                     .summary = job.summary},
          .available = turns(job.priority).next_for(job.client),
          .request_bytes = job.request.size(),
          .fingerprint = job.fingerprint,
          .client = job.client,
          .has_share = job.has_share};
  database_.execute(
      "INSERT INTO jobs (id, state, priority, received, changed, due, available, request_bytes, summary, "
      "key, fingerprint, client, has_share) "
      "VALUES (CAST(?1 AS TEXT), 0, ?2, ?3, ?3, ?3, ?4, ?5, ?6, nullif(?7, x''), ?8, ?9, ?10)",
      job.id.text(), job.priority, to_millis(now), row.available, row.request_bytes, job.summary, job.key,
      job.fingerprint, job.client, job.has_share);
  row.number = database_.last_row_number();
  database_.execute("INSERT INTO requests VALUES (?, ?, ?)", row.number, job.request.head, job.request.body);
  ++counter(State::queued);
  account(row, {}, usage_of(row));
  return row;
}

void Tables::move(Row& row, State state, WallTime now) {
  const ClientShares::Usage before = usage_of(row);
  --counter(row.status.state);
  ++counter(state);
  row.status.state = state;
  row.status.changed = now;
  account(row, before, usage_of(row));
  save(row);
}

void Tables::save(const Row& row) {
  const Status& status = row.status;
  database_.execute(
      "UPDATE jobs SET state = ?, attempts = ?, changed = ?, due = ?, answer_status = ?, kept = ?, "
      "error = ?, available = ?, lease = ?, request_bytes = ?, answer_bytes = ?, turn = ? WHERE number = ?",
      status.state, status.attempts, to_millis(status.changed), to_millis(status.due), status.answer_status,
      status.answer_state, status.error, row.available, row.lease, row.request_bytes, row.answer_bytes,
      row.turn, row.number);
}

void Tables::remove(Row& row) {
  drop_request(row);
  drop_answer(row);
  database_.execute("DELETE FROM jobs WHERE number = ?", row.number);
  --counter(row.status.state);
  account(row, usage_of(row), {});
}

void Tables::drop_request(Row& row) {
  database_.execute("DELETE FROM requests WHERE job = ?", row.number);
  set_bytes(row, 0, row.answer_bytes);
}

void Tables::drop_answer(Row& row) {
  database_.execute("DELETE FROM answers WHERE job = ?", row.number);
  set_bytes(row, row.request_bytes, 0);
  row.status.answer_state = AnswerState::none;
}

void Tables::keep_answer(Row& row, const Content& answer) {
  database_.execute("INSERT INTO answers VALUES (?, ?, ?)", row.number, answer.head, answer.body);
  set_bytes(row, row.request_bytes, answer.size());
}

void Tables::set_bytes(Row& row, uint64_t request_bytes, uint64_t answer_bytes) {
  const ClientShares::Usage before = usage_of(row);
  row.request_bytes = request_bytes;
  row.answer_bytes = answer_bytes;
  account(row, before, usage_of(row));
}

void Tables::account(const Row& row, ClientShares::Usage before, ClientShares::Usage after) {
  bytes_ = bytes_ - before.bytes + after.bytes;
  if (row.has_share) shares_.replace(row.client, before, after);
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
                        .received = from_millis(query.integer(5)),
                        .changed = from_millis(query.integer(6)),
                        .due = from_millis(query.integer(7)),
                        .answer_status = static_cast<uint16_t>(query.integer(8)),
                        .answer_state = static_cast<AnswerState>(query.integer(9)),
                        .error = query.bytes(10),
                        .summary = query.bytes(11)},
             .available = query.integer(12),
             .lease = static_cast<LeaseId>(query.integer(13)),
             .request_bytes = static_cast<uint64_t>(query.integer(14)),
             .answer_bytes = static_cast<uint64_t>(query.integer(15)),
             .fingerprint = query.bytes(16),
             .client = static_cast<ClientKey>(query.integer(17)),
             .has_share = query.integer(18) != 0,
             .turn = query.integer(19)};
}

// A missing row gives an empty head, which fails to unpack. The damage therefore fails only its own job.
Content Tables::content_of(Database::Query query) {
  if (!query.next()) return {};
  return {query.bytes(0), query.bytes(1)};
}

}  // namespace proxyd::jobs::sqlite
