#pragma once

#include <functional>
#include <list>
#include <optional>

#include "services/fleet/link.h"

namespace proxyd::fleet {

// A worker's part in the fleet, which lasts through reloads. It sets nothing up until a config has `fleet`.
class Member : Pinned {
 public:
  enum class Delivery : uint8_t {
    sent,     // Redis has the purge
    pending,  // it waits in the Outbox
  };
  using Done = std::function<void(const Result<Delivery>&)>;

  explicit Member(const WorkerParts& worker) : worker_(worker) {}

  // Call this for each config, once the cache has it. One worker of a daemon `runs_link`.
  void configure(const config::Fleet& settings, bool runs_link);
  // For a worker that drains, whose successor runs the link.
  void stop_link() { link_.reset(); }

  bool is_on() const { return is_on_; }
  // Passes on a purge that holds in this daemon. `done` is called once Redis has it, has refused it, or has
  // been found down or slow. The same `order_id` is never passed on twice.
  void share(cache::Purge purge, uint64_t order_id, Done done);

 private:
  struct Wait {
    uint64_t number;
    Instant deadline;
    Done done;
  };

  void check_waits();

  WorkerParts worker_;
  bool is_on_ = false;
  std::optional<Session::Threads> threads_;
  std::optional<Link> link_;
  std::list<Wait> waits_;  // at most a few for each command in progress
  Timer poll_{Callback::to<&Member::check_waits>(this)};
};

}  // namespace proxyd::fleet
