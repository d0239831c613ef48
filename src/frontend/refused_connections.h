#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "protocol/http/fault.h"

namespace proxyd::frontend {

// Tells connections that are not let in why, without reading their requests. It keeps only a few open, and
// briefly.
class RefusedConnections : Pinned {
 public:
  explicit RefusedConnections(io::Loop& loop);
  ~RefusedConnections();

  void refuse(io::SocketPtr socket, const http::Fault& fault);
  // For a client that has had its answer, which a reset could destroy before it is read.
  void linger(io::SocketPtr socket);
  // For a socket that must be closed straight afterwards. A request that arrives later draws a reset.
  void refuse_synchronously(const os::Fd& socket, const http::Fault& fault);
  // Frees the descriptors of those that have had their answer. False if there are none.
  bool close_answered();

 private:
  class Entry;

  void write_answer(Chain& output, const http::Fault& fault) const;

  io::Loop& loop_;
  List<Entry> open_;  // owned; oldest first
  size_t size_ = 0;
};

}  // namespace proxyd::frontend
