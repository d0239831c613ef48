#pragma once

#include <list>

#include "core/base/usage_tracker.h"
#include "frontend/context.h"

namespace proxyd::frontend {

// Admission control for accepted connections. At the connection limit, a new connection waits briefly in a
// queue while another is evicted, and is refused if none can be.
class Admission : Pinned {
 public:
  Admission(Context& context, Callback on_empty) : context_(context), on_empty_(on_empty) {}

  void on_accepted(os::Fd socket, const std::shared_ptr<const ListenerState>& listener);
  bool has_waiting_clients() const { return !queue_.empty(); }

 private:
  struct QueuedClient : UsageEntry {
    AcceptedClient accepted;
    int descriptor = -1;  // the descriptor of accepted.socket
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
  UsageTracker queue_usage_;  // Counts the queued connections of each client.
  std::list<QueuedClient> queue_;
  // Set when a search for a connection to evict fails. A search costs system calls, so it is not repeated in
  // the same pass over the queue.
  bool search_failed_ = false;
  Timer retry_{Callback::to<&Admission::process_queue>(this)};
};

}  // namespace proxyd::frontend
