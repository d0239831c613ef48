#pragma once

#include "core/io/thread_pool.h"
#include "services/cache/area.h"
#include "services/cache/entry_file.h"
#include "services/cache/state_file.h"
#include "services/cache/table.h"
#include "services/telemetry/log.h"

namespace proxyd::cache {

// A store's folder, and the threads that work in it.
class Disk : Pinned {
 public:
  // `folder` is null for a store that has none.
  Disk(io::Loop& loop, io::ThreadPool& pool, const Area& area, const Table& table, os::SharedFd folder)
      : loop_(loop), pool_(pool), area_(area), table_(table), folder_(std::move(folder)) {}

  // False once the folder may have another store. This one then only deletes files, and finishes those that
  // clients are reading, to delete them too.
  bool is_current() const { return !is_retired_ && area_.is_current(); }
  void retire() { is_retired_ = true; }

  io::Loop& loop() const { return loop_; }
  const os::SharedFd& folder() const { return folder_; }
  // These two need the store's seed.
  uint32_t store_tag() const;
  EntryFile file_of(const Record& record) const { return {folder_, {store_tag(), record.id, record.key}}; }
  StateFile state_file() const { return StateFile(folder_); }

  // Runs `job->run()` on a thread, and then `done(*job)` on the loop. The task is empty if the pool is full.
  // A job that runs out of memory is left as it was, so its result must start as a failure.
  template <class Job, class Done>
  [[nodiscard]] io::Task run(std::shared_ptr<Job> job, Done done, ClientKey client = 0) {
    return pool_.submit([job] { job->run(); },
                        [job, done](const std::exception_ptr& /*thrown*/) { done(*job); }, client);
  }

  // Warns of a failure, unless there have been many just now.
  void warn(std::string_view what, int error);

 private:
  io::Loop& loop_;
  io::ThreadPool& pool_;
  const Area& area_;
  const Table& table_;
  os::SharedFd folder_;
  telemetry::Throttle warnings_;
  bool is_retired_ = false;
};

}  // namespace proxyd::cache
