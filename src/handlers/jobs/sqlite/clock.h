#pragma once

#include "core/base/units.h"
#include "handlers/jobs/sqlite/database.h"

namespace proxyd::jobs::sqlite {

// The time of each batch. If the system's clock has gone back, this moves every deadline back with it. Of a
// step while the store was closed, it sees only what leads back past the time that a deadline was last set.
class Clock {
 public:
  explicit Clock(Database& database) : database_(database) {}

  void load();
  // These two need a transaction.
  WallTime read();
  void note_deadline_set();

 private:
  void save();

  Database& database_;
  WallTime last_read_;
  WallTime saved_;
};

}  // namespace proxyd::jobs::sqlite
