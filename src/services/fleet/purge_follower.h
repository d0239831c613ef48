#pragma once

#include "services/cache/cache.h"
#include "services/fleet/purge_log.h"
#include "services/fleet/session.h"

namespace proxyd::fleet {

// Names a cache's contents to the fleet. The ID lasts as long as they do, so with a disk it survives a
// restart. It is 0 while there is no store to purge.
uint64_t id_of(const cache::Cache& cache);

// Lets a cache from an earlier run be used, since it has the purges that it missed, or cannot get them.
void stop_awaiting_purges(const cache::Cache& cache);

// Carries out the fleet's purges on this daemon's cache, a page at a time, for as long as one session lasts.
// The cursor is saved only once a page would outlast a crash.
class PurgeFollower : Pinned {
 public:
  // `on_read` is told whether Redis lets the log be read.
  PurgeFollower(io::Loop& loop, cache::Cache& cache, Session& session, Session::Outcome on_read)
      : loop_(loop), cache_(cache), session_(session), on_read_(std::move(on_read)) {}

  // Call this when the log may have grown.
  void catch_up();

 private:
  // The purges of one page that have yet to end.
  struct Progress {
    size_t unfinished = 0;
    bool has_failed = false;
  };

  void carry_out();
  void on_carried_out();
  void finish();

  io::Loop& loop_;
  cache::Cache& cache_;
  Session& session_;
  Session::Outcome on_read_;
  PurgeLog::Reader reader_;
  std::shared_ptr<PurgeLog::Page> page_;  // null between pages; a thread fills it
  std::shared_ptr<Progress> progress_;    // the cache's callbacks hold it weakly
  bool is_due_again_ = false;
  uint32_t failures_ = 0;
  Instant cursor_saved_at_;
  io::Task task_;
  Timer store_poll_{Callback::to<&PurgeFollower::catch_up>(this)};
  io::Deferred carried_out_{Callback::to<&PurgeFollower::on_carried_out>(this)};
};

}  // namespace proxyd::fleet
