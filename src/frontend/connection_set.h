#pragma once

#include <optional>
#include <vector>

#include "core/base/client_key.h"
#include "core/ipc/local_worker.h"
#include "frontend/connection.h"
#include "protocol/http/fault.h"
#include "services/spool/memory_budget.h"
#include "services/telemetry/log.h"
#include "services/telemetry/metrics.h"

namespace proxyd::frontend {

// All of a worker's client connections, kept in the order in which they are evicted at a limit.
class ConnectionSet : Pinned {
 public:
  using Filter = std::function<bool(const Connection&)>;

  // The time that a client on a slow network needs for a handshake and a request head.
  static constexpr Duration kTimeToSendRequest = std::chrono::seconds(1);

  ConnectionSet(io::Loop& loop, ipc::WorkerEntry& entry, telemetry::Gauges& gauges,
                spool::MemoryBudget& memory, Callback on_empty)
      : loop_(loop), worker_entry_(entry), gauges_(gauges), memory_(memory), on_empty_(on_empty) {}

  void add(Connection& connection);
  void remove(Connection& connection);
  // Swaps in the object for a connection's next stage, such as HTTP/2. The connection count stays the same.
  void replace(Connection& old, Connection& successor);
  size_t size() const { return size_; }

  // An idle connection has no request in progress, so it is cheap to evict. New connections start idle.
  void mark_idle(Connection& connection);
  // An idle connection is assumed to hold kSmallSize of input, which does not count against `buffers.memory`.
  // One that knows what it holds says so. Otherwise bodies would fill its headroom, and overrun the budget
  // when its own input came.
  void note_held_input(Connection& connection, size_t bytes);
  void mark_busy(Connection& connection);
  // Moves a busy connection to the overdue list, if Connection::is_overdue() is true.
  void mark_overdue(Connection& connection);
  // Evicts one connection, or returns false. It prefers an overdue connection, then the one that has been
  // idle longest (once its input has had time to be read), and then one whose client is lagging. A connection
  // that `is_protected` is evicted only if it is overdue, or has been idle for kTimeToSendRequest.
  bool evict(std::string_view reason, const Filter& is_protected = {});
  // Closes a connection that is waiting on its client, and logs `reason`.
  void evict_waiting(Connection& connection, std::string_view reason);
  // Closes a connection even if it is making progress.
  void preempt(Connection& connection, const http::Fault& fault);
  // Ends one request of `client`. The connection stays open if its protocol allows that.
  void preempt_request(Connection& connection, ClientKey client, const http::Fault& fault);
  // Calls `visit` for up to `max_count` idle connections, longest idle first, and then for as many busy ones.
  template <class Visit>
  void sample(size_t max_count, const Visit& visit) {
    for (auto* list : {&idle_, &busy_}) {
      auto next = list->begin();
      for (size_t count = 0; count < max_count && next != list->end(); ++count, ++next) visit(*next);
    }
  }
  // Sets whether other workers are told how long this worker's connections have been idle.
  void publish_idleness(bool wanted);

  void announce_drain();
  void close_all();
  // These two apply to one listener's connections. close_all() returns how many it closed.
  void announce_drain(const ListenerState& listener);
  size_t close_all(const ListenerState& listener);

 private:
  std::vector<Connection*> connections_of(const ListenerState& listener);
  void count_as_busy(Connection& connection, bool busy);
  void set_headroom(Connection& connection, size_t bytes);
  bool evict_overdue(std::string_view reason);
  bool evict_lagging(std::string_view reason, const Filter& is_protected);
  void publish();

  io::Loop& loop_;
  ipc::WorkerEntry& worker_entry_;
  telemetry::Gauges& gauges_;
  spool::MemoryBudget& memory_;
  Callback on_empty_;
  List<Connection, Connection> idle_;  // longest idle first
  List<Connection, Connection> busy_;
  List<Connection, Connection> overdue_;  // busy connections that were overdue at their last check
  size_t size_ = 0;
  size_t busy_count_ = 0;
  size_t headroom_bytes_ = 0;
  bool publishing_ = false;
  telemetry::Throttle evictions_;
};

}  // namespace proxyd::frontend
