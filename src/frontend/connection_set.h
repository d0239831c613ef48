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

// All of a worker's connections, and the order in which they give way when descriptors or places run out.
class ConnectionSet : Pinned {
 public:
  using Filter = std::function<bool(const Connection&)>;

  // For a handshake and a head, on a slow network.
  static constexpr Duration kTimeToSendRequest = std::chrono::seconds(1);

  ConnectionSet(io::Loop& loop, ipc::WorkerEntry& entry, telemetry::Gauges& gauges,
                spool::MemoryBudget& memory, Callback on_empty)
      : loop_(loop), worker_entry_(entry), gauges_(gauges), memory_(memory), on_empty_(on_empty) {}

  void add(Connection& connection);
  void remove(Connection& connection);
  // For a client that changes protocol, and so keeps its place.
  void replace(Connection& old, Connection& successor);
  size_t size() const { return size_; }

  // From now it has no request in progress, so closing it loses least. A connection starts so.
  void mark_idle(Connection& connection);
  void mark_busy(Connection& connection);
  // A busy one may have become Connection::is_overdue().
  void mark_overdue(Connection& connection);
  // Closes one that is overdue; or else the one that has been idle longest, once its input has had time to be
  // read; or failing that, one whose client is lagging. False if it closed none. One that `is_protected` must
  // be overdue, or have been idle for kTimeToSendRequest.
  bool evict(std::string_view reason, const Filter& is_protected = {});
  // Closes one that is waiting on its client, and logs why.
  void evict_waiting(Connection& connection, std::string_view reason);
  // Closes one whatever it is doing.
  void preempt(Connection& connection, const http::Fault& fault);
  // The same for one of its requests, where the connection can outlive that.
  void preempt_request(Connection& connection, ClientKey client, const http::Fault& fault);
  // Calls `visit` for the `most` that have been idle longest, and then for as many that are busy.
  template <class Visit>
  void sample(size_t max_count, const Visit& visit) {
    for (auto* list : {&idle_, &busy_}) {
      auto next = list->begin();
      for (size_t count = 0; count < max_count && next != list->end(); ++count, ++next) visit(*next);
    }
  }
  // Whether other workers need to see how long connections here have been idle.
  void publish_idleness(bool wanted);

  void announce_drain();
  void close_all();
  // These two are for one listener's connections. The second says how many it closed.
  void announce_drain(const ListenerState& listener);
  size_t close_all(const ListenerState& listener);

 private:
  std::vector<Connection*> connections_of(const ListenerState& listener);
  void count_as_busy(Connection& connection, bool busy);
  bool evict_overdue(std::string_view reason);
  bool evict_lagging(std::string_view reason, const Filter& is_protected);
  void publish();

  io::Loop& loop_;
  ipc::WorkerEntry& worker_entry_;
  telemetry::Gauges& gauges_;
  spool::MemoryBudget& memory_;
  Callback on_empty_;
  List<Connection, Connection> idle_;  // longest first
  List<Connection, Connection> busy_;
  List<Connection, Connection> overdue_;  // busy too, and overdue when last seen
  size_t size_ = 0;
  size_t busy_count_ = 0;
  bool publishing_ = false;
  telemetry::Throttle evictions_;
};

}  // namespace proxyd::frontend
