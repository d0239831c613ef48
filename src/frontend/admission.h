#pragma once

#include <list>

#include "core/base/usage_tracker.h"
#include "frontend/context.h"

namespace proxyd::frontend {

// Decides whether a connection that has been accepted is served. When there is no place, it waits briefly on
// the doorstep while one is made.
class Admission : Pinned {
 public:
  Admission(Context& context, Callback on_empty) : context_(context), on_empty_(on_empty) {}

  void on_accepted(os::Fd socket, const std::shared_ptr<const ListenerState>& listener);
  bool has_waiting_clients() const { return !queue_.empty(); }

 private:
  struct QueuedClient : UsageEntry {
    AcceptedClient accepted;
    int descriptor = -1;  // of its socket
    bool sends_proxy_header = false;
    ClientKey client = 0;
    Instant arrived;
    Instant next_eviction_at;
    std::list<QueuedClient>::iterator position;
  };

  void admit(AcceptedClient accepted, int descriptor, bool sends_proxy_header);
  void enqueue(AcceptedClient accepted, int descriptor);
  void process_queue();
  void try_admit(QueuedClient& queued);
  void refuse(QueuedClient& queued);
  bool reserve_or_evict(QueuedClient& queued);

  Context& context_;
  Callback on_empty_;
  UsageTracker queue_usage_;  // each client's part of the doorstep
  std::list<QueuedClient> queue_;
  bool search_failed_ = false;  // in this pass over the doorstep; a search costs system calls
  Timer retry_{Callback::to<&Admission::process_queue>(this)};
};

}  // namespace proxyd::frontend
