#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "config/jobs.h"
#include "core/ipc/job_sync_defect.h"
#include "core/os/shared_fd.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// Of all that a store holds, the heads of content.h included. A release opens every version up to its own.
// An addition keeps the version if a release that does not know it can still work the store, and if whatever
// such a release leaves is put right. Machines then share a Redis across releases, and an upgrade can be
// undone.
inline constexpr uint32_t kFormatVersion = 1;

// Counted towards `max_store` for each job, beside its request and answer.
inline constexpr uint64_t kJobOverhead = 256;

// A job that is due waits at a turn in place of a time. Turns count up from here, and so sort before any
// time.
inline constexpr int64_t kFirstTurn = -4'000'000'000'000;

// A store moves its deadlines when its clock goes back by more than this.
inline constexpr Duration kClockTolerance = std::chrono::seconds(1);

// The settings that a store applies. A reload may change them between batches.
struct StoreSettings {
  uint64_t size = 0;
  ByteSize max_store;
  Duration visibility_timeout{};
  Duration keep{};
  bool is_durable = true;

  // A Submit is refused if it would take the queued jobs, or the bytes, past these.
  uint64_t most_queued(config::Priority priority) const { return for_priority(size, priority); }
  uint64_t most_bytes(config::Priority priority) const { return for_priority(max_store.bytes, priority); }
  // Past this an answer is AnswerState::no_room. It is higher, so that a full queue can still be worked off.
  uint64_t most_bytes_with_answers() const { return 2 * max_store.bytes; }

  // One client's share of those two limits. Its running and dead jobs count too, since they may be queued
  // again.
  uint64_t share_of_jobs(config::Priority priority) const {
    return std::max<uint64_t>(most_queued(priority) / config::kJobShares, 1);
  }
  uint64_t share_of_bytes(config::Priority priority = config::Priority::normal) const {
    return most_bytes(priority) / config::kJobShares;
  }
  // Answers may take a client past its share, as they may take the store past `max_store`. That excess is
  // left out when a Submit is weighed against most_bytes(), so it refuses no other client's job.
  // This bounds the excess of all clients together.
  uint64_t most_excess() const { return max_store.bytes; }
  // A client that is still within its share may go up to this with one answer, whatever the others hold.
  uint64_t share_with_one_answer() const { return max_store.bytes; }

 private:
  static uint64_t for_priority(uint64_t limit, config::Priority priority) {
    return priority == config::Priority::low ? std::max<uint64_t>(limit / 4 * 3 + limit % 4 * 3 / 4, 1)
                                             : limit;
  }
};

// One queue's jobs. Every call blocks, for a bounded time where that can be had, and only one runs at a time.
class Store {
 public:
  virtual ~Store() = default;

  // Does the operations in order, and returns once they are durable, with a reply for each. After an error
  // any of them may have been done, and the store is only fit to be destroyed and opened again.
  virtual Result<std::vector<Reply>> run(std::span<const Operation> batch, const StoreSettings& settings) = 0;
  // What its operator should hear, once, such as that it does not persist its data. A batch may change it.
  virtual std::vector<std::string> warnings() const { return {}; }
  // Why a Submit would be Outcome::not_durable, as of the last batch.
  virtual ipc::SyncDefect sync_defect() const { return ipc::SyncDefect::none; }
};

using StorePtr = std::unique_ptr<Store>;

// The file NAME.sqlite in `folder`, which is made only if there never was one. While another process has it
// open, the error's code is EWOULDBLOCK.
Result<StorePtr> open_sqlite_store(const os::SharedFd& folder, std::string_view queue);
Result<StorePtr> open_redis_store(const config::RedisServer& server, std::string_view queue);

}  // namespace proxyd::jobs
