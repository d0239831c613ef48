#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "config/jobs.h"
#include "core/ipc/job_sync_defect.h"
#include "core/os/shared_fd.h"
#include "handlers/jobs/operations.h"

namespace proxyd::jobs {

// The version of everything that a store holds, including the heads of content.h. A release opens every
// version up to its own. An addition keeps the version if older releases can still use the store, and if the
// newer release repairs whatever they leave inconsistent. Machines on different releases can then share a
// Redis, and an upgrade can be undone.
inline constexpr uint32_t kFormatVersion = 1;

// The bytes that each job counts towards `max_store`, besides its request and answer.
inline constexpr uint64_t kJobOverhead = 256;

// A due job is ordered by a turn (its position in the fair queue) instead of a time. Turns count up from this
// value, so they sort before every time.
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

  // A Submit is refused if it would take the number of queued jobs, or the stored bytes, past these limits.
  uint64_t max_queued(config::Priority priority) const { return for_priority(size, priority); }
  uint64_t max_bytes(config::Priority priority) const { return for_priority(max_store.bytes, priority); }
  // Past this limit an answer is dropped, as AnswerState::no_room. The limit is above `max_store` so that the
  // jobs of a full queue can still be completed.
  uint64_t max_bytes_with_answers() const { return 2 * max_store.bytes; }

  // One client's share of max_queued() and max_bytes(). The client's running and dead jobs count too, since
  // they may be queued again.
  uint64_t share_of_jobs(config::Priority priority) const {
    return std::max<uint64_t>(max_queued(priority) / config::kJobShares, 1);
  }
  uint64_t share_of_bytes(config::Priority priority = config::Priority::normal) const {
    return max_bytes(priority) / config::kJobShares;
  }
  // Answers may take a client past its share, just as they may take the store past `max_store`. The excess is
  // ignored when a Submit is checked against max_bytes(), so it never causes another client's job to be
  // refused. This function gives the limit on the total excess of all clients.
  uint64_t max_excess() const { return max_store.bytes; }
  // A client that is within its share may grow to this size with one answer, whatever other clients hold.
  uint64_t share_with_one_answer() const { return max_store.bytes; }

 private:
  static uint64_t for_priority(uint64_t limit, config::Priority priority) {
    return priority == config::Priority::low ? std::max<uint64_t>(limit / 4 * 3 + limit % 4 * 3 / 4, 1)
                                             : limit;
  }
};

// Persistent storage for one queue's jobs. Every call blocks, with a timeout where one is possible. Calls
// never overlap.
class Store {
 public:
  virtual ~Store() = default;

  // Applies the operations in order, and returns a reply for each once they are durable. After an error any
  // of them may have been applied, and the store must be destroyed and opened again.
  virtual Result<std::vector<Reply>> run(std::span<const Operation> batch, const StoreSettings& settings) = 0;
  // Returns warnings to log once each, such as that the store does not persist its data. The list can change
  // after any batch.
  virtual std::vector<std::string> warnings() const { return {}; }
  // Returns the reason why a Submit would get Outcome::not_durable, as of the last batch.
  virtual ipc::SyncDefect sync_defect() const { return ipc::SyncDefect::none; }
};

using StorePtr = std::unique_ptr<Store>;

// Opens NAME.sqlite in `folder`, and creates it only if it has never existed. Fails with EWOULDBLOCK while
// another process has the store open.
Result<StorePtr> open_sqlite_store(const os::SharedFd& folder, std::string_view queue);
Result<StorePtr> open_redis_store(const config::RedisServer& server, std::string_view queue);

}  // namespace proxyd::jobs
