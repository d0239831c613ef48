#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "protocol/http/fault.h"

namespace proxyd::frontend {

// Sends error responses to refused connections without parsing their requests, and closes them after a short
// linger. Only a few stay open at once.
class RefusedConnections : Pinned {
 public:
  explicit RefusedConnections(io::Loop& loop);
  ~RefusedConnections();

  void refuse(io::SocketPtr socket, const http::Fault& fault);
  // Lingers on a socket that already has its response, so that a reset does not destroy that before it is
  // read.
  void linger(io::SocketPtr socket);
  // Answers on a socket that the caller must close straight afterwards. A request that arrives later causes a
  // reset.
  void refuse_synchronously(const os::Fd& socket, const http::Fault& fault);
  // Closes the connections whose response has been sent, to free descriptors. Returns false if there are
  // none.
  bool close_answered();

 private:
  class Entry;

  void write_answer(Chain& output, const http::Fault& fault) const;

  io::Loop& loop_;
  List<Entry> open_;  // owned; oldest first
  size_t size_ = 0;
};

}  // namespace proxyd::frontend
