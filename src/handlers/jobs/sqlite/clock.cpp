#include "handlers/jobs/sqlite/clock.h"

#include "handlers/jobs/sqlite/schema.h"
#include "handlers/jobs/store.h"

namespace proxyd::jobs::sqlite {

void StoreClock::load() {
  last_read_ = saved_ = from_millis(database_.number("SELECT seen FROM clock").value_or(0));
}

WallTime StoreClock::read() {
  const WallTime now = from_millis(to_millis(std::chrono::system_clock::now()));
  const WallTime before = std::exchange(last_read_, now);
  if (before - now > kClockTolerance) {
    database_.execute(
        "UPDATE jobs SET available = max(available - ?1, 0), due = max(due - ?1, 0) "
        "WHERE state < 2 AND available >= 0",
        to_millis(before) - to_millis(now));
    save();
  }
  return now;
}

void StoreClock::note_deadline_set() {
  if (std::chrono::abs(last_read_ - saved_) >= kClockTolerance) save();
}

void StoreClock::save() {
  saved_ = last_read_;
  database_.execute("UPDATE clock SET seen = ?", to_millis(saved_));
}

}  // namespace proxyd::jobs::sqlite
