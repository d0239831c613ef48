#include "frontend/connection_set.h"

#include <algorithm>

#include "core/base/text.h"

namespace proxyd::frontend {
namespace {

// A connection that has just opened may have a whole request waiting, unread.
constexpr Duration kTimeToBeRead = std::chrono::milliseconds(5);
constexpr size_t kMaxScanned = 32;
constexpr Instant kBeforeAnyIdle{Duration(1)};

// A request's own state takes most of its connection's 8 KiB.
constexpr size_t kBusyHeadroom = kKiB;

constexpr http::Fault kSlowClientEvicted{http::FaultKind::client_too_slow,
                                         "the client was slow, and others needed its connection",
                                         "clients.min_rate"};
constexpr http::Fault kClosedUnfinished{http::FaultKind::shutting_down,
                                        "proxyd stopped waiting for the response",
                                        "shutdown_timeout or drain_timeout"};

void close_for(const http::Fault& fault, Connection& connection) {
  connection.record_abort(fault);
  connection.close();
}

}  // namespace

void ConnectionSet::add(Connection& connection) {
  ++size_;
  worker_entry_.connections.store(size_, std::memory_order_release);
  mark_idle(connection);
}

void ConnectionSet::remove(Connection& connection) {
  connection.ListNode<Connection>::unlink();
  --size_;
  count_as_busy(connection, false);
  set_headroom(connection, 0);
  worker_entry_.connections.store(size_, std::memory_order_release);
  publish();
  if (size_ == 0) on_empty_();
}

void ConnectionSet::replace(Connection& old, Connection& successor) {
  old.ListNode<Connection>::unlink();
  count_as_busy(old, false);
  set_headroom(old, 0);
  mark_idle(successor);
}

void ConnectionSet::mark_idle(Connection& connection) {
  connection.since_ = loop_.now();
  idle_.push_back(connection);
  count_as_busy(connection, false);
  set_headroom(connection, kSmallSize);
  publish();
}

void ConnectionSet::note_held_input(Connection& connection, size_t bytes) {
  set_headroom(connection, std::min(bytes, kSmallSize));
}

void ConnectionSet::mark_busy(Connection& connection) {
  if (!connection.busy_) connection.since_ = loop_.now();
  busy_.push_back(connection);
  count_as_busy(connection, true);
  set_headroom(connection, kBusyHeadroom);
  publish();
}

void ConnectionSet::mark_overdue(Connection& connection) {
  if (!connection.busy_ || !connection.is_overdue()) return;
  overdue_.push_back(connection);
  publish();
}

void ConnectionSet::count_as_busy(Connection& connection, bool busy) {
  busy_count_ += size_t{busy} - size_t{std::exchange(connection.busy_, busy)};

  gauges_.idle_connections.set(size_ - busy_count_);
  gauges_.active_connections.set(busy_count_);
}

void ConnectionSet::set_headroom(Connection& connection, size_t bytes) {
  headroom_bytes_ += bytes - std::exchange(connection.headroom_bytes_, static_cast<uint16_t>(bytes));
  memory_.set_connection_headroom(headroom_bytes_);
}

bool ConnectionSet::evict_overdue(std::string_view reason) {
  while (Connection* connection = overdue_.front()) {
    mark_busy(*connection);
    if (!connection->is_overdue()) continue;
    evict_waiting(*connection, reason);
    return true;
  }
  return false;
}

bool ConnectionSet::evict_lagging(std::string_view reason, const Filter& is_protected) {
  for (size_t left = std::min(busy_count_, kMaxScanned); left > 0; --left) {
    Connection& oldest = *busy_.front();
    busy_.push_back(oldest);
    if (!oldest.is_evictable() || (is_protected && is_protected(oldest))) continue;
    evict_waiting(oldest, reason);
    return true;
  }
  return false;
}

bool ConnectionSet::evict(std::string_view reason, const Filter& is_protected) {
  if (evict_overdue(reason)) return true;
  size_t looked = 0;
  for (Connection& connection : idle_) {
    const Duration idle = loop_.now() - connection.since_;
    if (idle < kTimeToBeRead) return false;
    if (!is_protected || idle >= kTimeToSendRequest || !is_protected(connection)) {
      evict_waiting(connection, reason);
      return true;
    }
    if (++looked == kMaxScanned) break;
  }
  return evict_lagging(reason, is_protected);
}

void ConnectionSet::publish_idleness(bool wanted) {
  publishing_ = wanted;
  worker_entry_.longest_waiting_since_ns = 0;
  publish();
}

void ConnectionSet::publish() {
  if (!publishing_) return;
  Instant since = idle_.empty() ? Instant() : idle_.front()->since_;
  if (!overdue_.empty()) since = kBeforeAnyIdle;
  worker_entry_.longest_waiting_since_ns.store(since.time_since_epoch().count(), std::memory_order_relaxed);
}

void ConnectionSet::preempt(Connection& connection, const http::Fault& fault) {
  ipc::single_writer_add(worker_entry_.connections_evicted);
  connection.evict(fault);
}

void ConnectionSet::preempt_request(Connection& connection, ClientKey client, const http::Fault& fault) {
  ipc::single_writer_add(worker_entry_.connections_evicted);
  connection.evict_request(client, fault);
}

void ConnectionSet::evict_waiting(Connection& connection, std::string_view reason) {
  ipc::single_writer_add(worker_entry_.connections_evicted);
  if (evictions_.admits(telemetry::Level::warn, loop_.now())) {
    evictions_.log(telemetry::Level::warn,
                   concat("closed a connection that was waiting on its client: ", reason));
  }
  close_for(kSlowClientEvicted, connection);
}

void ConnectionSet::announce_drain() {
  for (Connection& connection : idle_) connection.on_drain();
  for (Connection& connection : busy_) connection.on_drain();
  for (Connection& connection : overdue_) connection.on_drain();
}

void ConnectionSet::close_all() {
  busy_.take_all(overdue_);
  while (!busy_.empty()) close_for(kClosedUnfinished, *busy_.front());
  while (!idle_.empty()) idle_.front()->close();
}

std::vector<Connection*> ConnectionSet::connections_of(const ListenerState& listener) {
  std::vector<Connection*> members;
  for (auto* list : {&idle_, &busy_, &overdue_}) {
    for (Connection& connection : *list) {
      if (connection.client_info().listener.get() == &listener) members.push_back(&connection);
    }
  }
  return members;
}

void ConnectionSet::announce_drain(const ListenerState& listener) {
  for (Connection* connection : connections_of(listener)) connection->on_drain();
}

size_t ConnectionSet::close_all(const ListenerState& listener) {
  const size_t before = size_;
  // Closing one connection may close another, whose object stays valid until later in the loop turn.
  for (Connection* connection : connections_of(listener)) {
    if (connection->ListNode<Connection>::linked()) close_for(kClosedUnfinished, *connection);
  }
  return before - size_;
}

}  // namespace proxyd::frontend
