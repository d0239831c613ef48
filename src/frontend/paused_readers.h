#pragma once

#include <optional>

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "protocol/http/fault.h"
#include "services/spool/spool.h"

namespace proxyd::frontend {

// A response whose client has stopped taking it.
class PausedReader : public ListNode<PausedReader> {
 public:
  // As http::ClientStream::is_overdue().
  virtual bool is_overdue() const = 0;
  // It keeps something that another request is waiting for.
  virtual bool holds_up_others() const = 0;
  // Where the rest of the response waits.
  virtual spool::Spool& spool() = 0;
  // Cuts the response off. What it holds is free by the next turn of the loop.
  virtual void evict(const http::Fault& fault) = 0;

 protected:
  ~PausedReader() = default;
};

// A worker's readers that are past `io_timeout`, and last only on the time that they have earned. They keep
// their slots, memory and disk for as long as nobody else needs those.
class PausedReaders : Pinned {
 public:
  PausedReaders(io::Loop& loop, spool::SpoolStore& spools) : loop_(loop), spools_(spools) {}

  // It leaves by itself when it reads again, or is destroyed.
  void add(PausedReader& reader);
  // Has one give up its spool file; with `client`, one of that address. False if there is none.
  bool free_disk(const spool::Spool& for_spool, const std::optional<os::IpAddress>& client);

 private:
  void sweep();
  static void evict(PausedReader& reader);

  io::Loop& loop_;
  spool::SpoolStore& spools_;
  List<PausedReader, PausedReader> readers_;  // longest paused first
  Timer sweep_{Callback::to<&PausedReaders::sweep>(this)};
};

}  // namespace proxyd::frontend
