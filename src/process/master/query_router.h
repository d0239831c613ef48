#pragma once

#include <functional>
#include <map>

#include "process/master/manager_supervisor.h"
#include "process/master/runner_supervisor.h"

namespace proxyd::master {

// The timeout for topic::kJobs, whose answer may wait for a busy disk or a distant Redis.
inline constexpr Duration kJobsQueryTimeout = std::chrono::minutes(5);
// The timeout for topic::kRenew, which may wait for a DNS hook and then for each kind of challenge.
inline constexpr Duration kRenewTimeout = std::chrono::minutes(15);
// The timeout for topic::kPurge, whose answer waits for a sync.
inline constexpr Duration kPurgeTimeout = std::chrono::minutes(5);

// Sends a query to a worker of the current generation, and retries on another if that worker exits or is
// slow. A query may therefore be executed more than once. A query about jobs goes to the current job runner
// instead, and is retried only if that runner exits or retires without answering. A renewal goes to the
// certificate manager, and is never repeated.
class QueryRouter : Pinned {
 public:
  // The error's code is ETIMEDOUT if no worker answered.
  using Done = std::function<void(const Result<Json>&)>;

  QueryRouter(io::Loop& loop, io::Deferred& changed, const Children& children,
              const WorkerSupervisor& supervisor, const RunnerSupervisor& runner_supervisor,
              const ManagerSupervisor& manager_supervisor)
      : loop_(loop),
        changed_(changed),
        children_(children),
        supervisor_(supervisor),
        runner_supervisor_(runner_supervisor),
        manager_supervisor_(manager_supervisor) {}

  // Returns the query's ID. `done` is called once, from advance(), unless the query is cancelled.
  uint64_t ask(std::string_view topic, Json details, Duration timeout, Done done);
  // Like ask(), but uses a worker of `segment`, whatever its generation. The error's code is ESRCH if that
  // segment has no worker left.
  void ask_in(SegmentId segment, std::string_view topic, Json details, Duration timeout, Done done);
  void cancel(uint64_t id) { pending_.erase(id); }
  // Call this whenever a child's state may have changed.
  void advance();

 private:
  struct Query {
    control::order::Query order;
    Duration timeout{};
    Done done;
    std::optional<SegmentId> segment;
    Stopwatch waited;
    WorkerPtr asked;  // the child that has the query, until order.expiry
  };

  void finish(uint64_t id, const Result<Json>& outcome);
  void route_to_worker(Query& query);
  void route_to_runner(Query& query);
  void route_to_manager(Query& query);
  WorkerPtr choose_worker(const Query& query) const;
  void on_timer() { loop_.defer(changed_); }

  io::Loop& loop_;
  io::Deferred& changed_;
  const Children& children_;
  const WorkerSupervisor& supervisor_;
  const RunnerSupervisor& runner_supervisor_;
  const ManagerSupervisor& manager_supervisor_;
  std::map<uint64_t, Query> pending_;  // at most one for each command in progress
  // Seeded from the clock, since a worker may still answer a query that the master sent before an exec.
  uint64_t last_id_ = static_cast<uint64_t>(loop_.now().time_since_epoch().count());
  Timer timer_{Callback::to<&QueryRouter::on_timer>(this)};
};

}  // namespace proxyd::master
