#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "handlers/backend/server_socket.h"

namespace proxyd::backend {

// A worker's idle connections to one server. The newest is reused first, so that the extra connections from a
// burst expire.
class ConnectionPool : Pinned {
 public:
  explicit ConnectionPool(io::Loop& loop);
  ~ConnectionPool();

  // The connection is watched: it closes as soon as the server closes or sends anything.
  void put(io::SocketPtr socket, Duration keep_for);
  // Returns null if there is no watched connection. Others are closed and skipped. The caller must set a
  // handler.
  io::SocketPtr take();

  // These two are for connections that pool threads use. Such a connection belongs to no loop and is not
  // watched, so whoever takes it must check that it is still open and silent.
  void put_detached(Detached connection, Duration keep_for);
  // The result's descriptor may be empty.
  Detached take_detached();

  bool empty() const { return idle_.empty(); }

 private:
  class Idle;

  io::Loop& loop_;
  List<Idle> idle_;  // owned
  size_t size_ = 0;
};

}  // namespace proxyd::backend
