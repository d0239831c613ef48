#pragma once

#include "core/base/units.h"
#include "handlers/jobs/sqlite/database.h"

namespace proxyd::jobs::sqlite {

// Supplies each batch's timestamp. If the system clock has stepped back, it moves every deadline back by the
// same amount. Of a step made while the store was closed, it detects only the part that goes back past the
// time when a deadline was last set.
class StoreClock {
 public:
  explicit StoreClock(Database& database) : database_(database) {}

  void load();
  // The next two must be called inside a transaction.
  WallTime read();
  void note_deadline_set();

 private:
  void save();

  Database& database_;
  WallTime last_read_;
  WallTime saved_;
};

}  // namespace proxyd::jobs::sqlite
