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

  void greet(os::Fd socket, const std::shared_ptr<const ListenerState>& listener);
  bool has_waiting_clients() const { return !admission_queue_.empty(); }

 private:
  struct QueuedClient : UsageEntry {
    AcceptedClient accepted;
    int descriptor = -1;  // of its socket
    bool sends_proxy_header = false;
    ClientKey client = 0;
    Instant arrived;
    Instant next_request_for_room;
    std::list<QueuedClient>::iterator position;
  };

  void let_in(AcceptedClient accepted, int descriptor, bool sends_proxy_header);
  void add_to_admission_queue(AcceptedClient accepted, int descriptor);
  void serve_admission_queue();
  void serve(QueuedClient& newcomer);
  void turn_away(QueuedClient& newcomer);
  bool find_place(QueuedClient& newcomer);

  Context& context_;
  Callback on_empty_;
  UsageTracker waiting_;  // each client's part of the doorstep
  std::list<QueuedClient> admission_queue_;
  bool search_failed_ = false;  // in this pass over the doorstep; a search costs system calls
  Timer retry_{Callback::to<&Admission::serve_admission_queue>(this)};
};

}  // namespace proxyd::frontend
