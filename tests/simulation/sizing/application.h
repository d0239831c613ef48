#pragma once

#include <deque>
#include <functional>

#include "services/balance/types.h"
#include "simulation/world.h"

namespace proxyd::sim::sizing {

// What one request asks of the application.
struct Work {
  enum class Kind : uint8_t {
    threaded,
    long_poll,   // it needs no thread
    fast_error,  // it is refused before the queue
  };

  Kind kind = Kind::threaded;
  Duration time{};
  balance::TargetKey target = 0;
};

// An application server: processes, each with a pool of threads behind an endless backlog.
class Application : Pinned {
 public:
  // Of the threaded requests that have begun since restart_totals().
  struct Totals {
    Duration work{};
    Duration waits{};     // in the backlog
    Duration busy{};      // the time for which threads were at work
    Duration capacity{};  // the time for which they could have been
  };

  Application(World& world, size_t threads) : world_(world), threads_(threads) {}

  // Call this before any request. There is one at first. A kept connection stays with its process.
  void set_processes(size_t count) { processes_.resize(count); }
  // The same for the proxy's workers. Each request comes from a random one, which has its own connections.
  void set_proxy_workers(size_t count) { idle_connections_.resize(count); }
  // `answer` returns whether the connection is kept.
  void take(const Work& work, std::function<bool()> answer);
  // Of all processes together.
  size_t threads() const { return threads_; }
  void set_threads(size_t threads);
  // Threaded requests take this many times as long from now on.
  void set_slowness(double factor) { slowness_ = factor; }
  void restart_totals();
  const Totals& totals();

 private:
  struct Pending {
    Duration time;
    Instant arrived;
    std::function<void()> answer;
  };
  struct Process {
    size_t busy = 0;
    std::deque<Pending> backlog;
  };

  // Of one of the proxy's workers: each connection's process and expiry.
  using IdleConnections = std::vector<std::pair<size_t, Instant>>;

  size_t take_connection(IdleConnections& idle);
  void account();
  void start_work(Process& process);

  World& world_;
  size_t threads_;
  size_t busy_ = 0;
  double slowness_ = 1;
  // Under many locks, a newcomer can take a thread before those that wait for it.
  size_t barging_odds_ = world_.rng.pick<size_t>({0, 0, 30, 10});
  std::deque<Process> processes_{1};
  std::deque<IdleConnections> idle_connections_{1};
  size_t accepting_process_ = 0;
  Totals totals_;
  Instant accounted_until_ = world_.now();
};

}  // namespace proxyd::sim::sizing
