#pragma once

#include <functional>

#include "base/intrusive_list.h"
#include "io/loop.h"
#include "net/memory_budget.h"

namespace proxyd::proxy {

// A client's connection, in any protocol. It owns itself, and is disposed of when it closes.
class Connection : public io::Disposable, public ListNode<Connection> {
 public:
  // The worker has begun to drain.
  virtual void on_drain() = 0;
  virtual void close() = 0;
};

// All of a worker's connections.
class ConnectionSet : Pinned {
 public:
  ConnectionSet(net::MemoryBudget& memory, Callback on_empty) : memory_(memory), on_empty_(on_empty) {}

  void add(Connection& connection);
  void remove(Connection& connection);
  size_t size() const { return size_; }

  void announce_drain();
  void close_all();

 private:
  net::MemoryBudget& memory_;
  Callback on_empty_;
  List<Connection, Connection> members_;
  size_t size_ = 0;
};

}  // namespace proxyd::proxy
