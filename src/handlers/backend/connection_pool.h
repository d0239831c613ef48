#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"

namespace proxyd::backend {

// A worker's idle connections to one server. The newest is reused first, so that the extra connections from a
// burst expire.
class ConnectionPool : Pinned {
 public:
  enum class Watch : bool {
    no,   // for a connection that will move to another loop, which a pending receive would prevent
    yes,  // close it as soon as the server does, or sends anything
  };

  explicit ConnectionPool(io::Loop& loop);
  ~ConnectionPool();

  void put(io::SocketPtr socket, Duration keep_for, Watch watch);
  // Returns null if there is no idle connection. The caller must set a handler. With Watch::no, the caller
  // must also check that the connection is still open and silent. With Watch::yes, unwatched connections are
  // closed and skipped.
  io::SocketPtr take(Watch needed);
  bool empty() const { return idle_.empty(); }

 private:
  class Idle;

  io::Loop& loop_;
  List<Idle> idle_;  // owned
  size_t size_ = 0;
};

}  // namespace proxyd::backend
