#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "core/ipc/worker_table.h"

namespace proxyd::fleet {

enum class LinkState : uint8_t { joining, up, down };

std::string_view name_of(LinkState state);

// How the daemon's link to Redis stands. It is in shared memory, so that it outlasts the worker that runs the
// link, and is read without a lock, since the master takes none.
class LinkStatus {
 public:
  // The result is printable, though it may mix two errors if it is read while one replaces the other.
  std::string error() const;
  void set_error(std::string_view text);

  bool are_purges_refused() const { return refuses_to_take_purges || refuses_to_give_purges; }
  // For a daemon that leaves its Redis. `next` is the new value of `server`.
  void start_over(uint64_t next);

  std::atomic<LinkState> state;
  // Redis may refuse these while the link is up, as when it is full. The error then says why.
  std::atomic<bool> refuses_to_take_purges;
  std::atomic<bool> refuses_to_give_purges;
  std::atomic<bool> has_logged_outage;  // until the log says that the daemon has rejoined
  std::atomic<uint64_t> server;         // a hash of the Redis that the rest is about; 0 for none
  // The worker that sends and receives for the daemon. Another may have a link too, as in an upgrade.
  std::atomic<ipc::WorkerId> holder;
  std::atomic<uint64_t> outages;

 private:
  std::array<std::atomic<char>, 400> error_;
};

}  // namespace proxyd::fleet
