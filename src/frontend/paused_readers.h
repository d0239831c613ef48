#pragma once

#include <optional>

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "protocol/http/fault.h"
#include "services/spool/spool.h"

namespace proxyd::frontend {

// A response whose client has stopped reading.
class PausedReader : public ListNode<PausedReader> {
 public:
  // See http::ClientStream::is_overdue().
  virtual bool is_overdue() const = 0;
  // True if the response holds something, such as a backend slot, that another request is waiting for.
  virtual bool holds_up_others() const = 0;
  // The spool that holds the unsent part of the response.
  virtual spool::Spool& spool() = 0;
  // Aborts the response. Its resources are free by the next turn of the loop.
  virtual void evict(const http::Fault& fault) = 0;

 protected:
  ~PausedReader() = default;
};

// A worker's overdue downloads, which have stalled for `io_timeout` and stay open only on credit from earlier
// reading. They keep their backend slots, memory and disk space until another request needs those.
class PausedReaders : Pinned {
 public:
  PausedReaders(io::Loop& loop, spool::SpoolStore& spools) : loop_(loop), spools_(spools) {}

  // A reader is removed automatically when it resumes reading or is destroyed.
  void add(PausedReader& reader);
  // Evicts one reader that has a spool file. With `client`, only that address's readers count. Returns false
  // if there is none.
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
