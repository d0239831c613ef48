#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "config/jobs.h"
#include "jobs/operations.h"
#include "os/shared_fd.h"

namespace proxyd::jobs {

// Of all that a store holds, the heads of content.h included. A release opens every version up to its own.
inline constexpr uint32_t kFormatVersion = 1;

// Counted towards `max_store` for each job, beside its request and answer.
inline constexpr uint64_t kJobOverhead = 256;

// The settings that a store applies. A reload may change them between batches.
struct Rules {
  uint64_t size = 0;
  ByteSize max_store;
  Duration visibility_timeout{};
  Duration keep{};

  // A Submit is refused if it would take the queued jobs, or the bytes, past these.
  uint64_t most_queued(config::Priority priority) const { return share(size, priority); }
  uint64_t most_bytes(config::Priority priority) const { return share(max_store.bytes, priority); }
  // Past this an answer is Kept::no_room. It is higher, so that a full queue can still be worked off.
  uint64_t most_bytes_with_answers() const { return 2 * max_store.bytes; }

 private:
  static uint64_t share(uint64_t limit, config::Priority priority) {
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
  virtual Result<std::vector<Reply>> run(std::span<const Operation> batch, const Rules& rules) = 0;
  // What its operator should hear, once, such as that it does not persist its data.
  virtual std::vector<std::string> warnings() const { return {}; }
};

using StorePtr = std::unique_ptr<Store>;

// The file NAME.sqlite in `folder`, which is made only if there never was one. While another process has it
// open, the error's code is EWOULDBLOCK.
Result<StorePtr> open_sqlite_store(const os::SharedFd& folder, std::string_view queue);
Result<StorePtr> open_redis_store(const config::RedisServer& server, std::string_view queue);

}  // namespace proxyd::jobs
