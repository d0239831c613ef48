#pragma once

#include <cstdint>

#include "core/base/units.h"

// Format version 1. Users have stores in this format, so read the comment on kFormatVersion before any
// change.
namespace proxyd::jobs::sqlite {

inline constexpr uint32_t kApplicationId = 0x70786a71;  // "pxjq"
inline constexpr uint32_t kPageSize = 4096;

// Times are milliseconds since 1970. `state`, `priority` and `kept` hold the values of State, Priority and
// AnswerState. Requests and answers have their own tables, because SQLite rewrites a whole row to change any
// column.
inline constexpr const char* kSchema = R"(
CREATE TABLE jobs (
  number        INTEGER PRIMARY KEY,
  id            TEXT NOT NULL,
  state         INTEGER NOT NULL CHECK (state BETWEEN 0 AND 4),
  priority      INTEGER NOT NULL CHECK (priority BETWEEN 0 AND 3),
  attempts      INTEGER NOT NULL DEFAULT 0,
  received      INTEGER NOT NULL,
  changed       INTEGER NOT NULL,
  due           INTEGER NOT NULL,
  available     INTEGER NOT NULL, -- when it can be leased: `due`, or the end of its lease
  lease         INTEGER NOT NULL DEFAULT 0,
  answer_status INTEGER NOT NULL DEFAULT 0,
  kept          INTEGER NOT NULL DEFAULT 0 CHECK (kept BETWEEN 0 AND 3),
  request_bytes INTEGER NOT NULL,
  answer_bytes  INTEGER NOT NULL DEFAULT 0,
  error         BLOB NOT NULL DEFAULT x'',
  summary       BLOB NOT NULL,
  key           BLOB,
  fingerprint   BLOB NOT NULL
) STRICT;
CREATE TABLE requests (job INTEGER PRIMARY KEY, head BLOB NOT NULL, body BLOB NOT NULL) STRICT;
CREATE TABLE answers (job INTEGER PRIMARY KEY, head BLOB NOT NULL, body BLOB NOT NULL) STRICT;

CREATE UNIQUE INDEX by_id ON jobs (id);
CREATE UNIQUE INDEX by_key ON jobs (key) WHERE key IS NOT NULL;
CREATE INDEX by_state ON jobs (state, received);
CREATE INDEX to_lease ON jobs (priority, available) WHERE state < 2;
CREATE INDEX to_expire ON jobs (changed) WHERE state = 2 OR state = 4;
)";

// Added in one transaction to a store that lacks them. An older release can still use the store: its queries
// name their columns, it reads a turn as a time long past, and no stored total exists for it to leave stale.
//   client, has_share  as in op::Submit
//   turn               what `available` was at the last lease; see kFirstTurn
//   clock              when a deadline was last set, to within kClockTolerance
inline constexpr const char* kSchemaAdditions = R"(
ALTER TABLE jobs ADD COLUMN client INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN has_share INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;
CREATE TABLE clock (seen INTEGER NOT NULL) STRICT;
INSERT INTO clock SELECT coalesce(max(changed), 0) FROM jobs WHERE state < 2;
)";

inline int64_t to_millis(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

inline WallTime from_millis(int64_t milliseconds) {
  return WallTime(std::chrono::milliseconds(milliseconds));
}

}  // namespace proxyd::jobs::sqlite
