#pragma once

#include "core/base/intrusive_list.h"
#include "core/io/loop.h"
#include "services/balance/shared_backend.h"

namespace proxyd::backend {

// A request that may keep its slot for as long as its client likes: its response has begun, or it waits for
// more of its client's body. Closing its connection frees the server's thread.
class StreamingRequest : public ListNode<StreamingRequest> {
 public:
  virtual bool is_covered_by(const balance::ReclaimRequest& claim) const = 0;
  // Ends the request, and releases its slot.
  virtual void reclaim_slot() = 0;

 protected:
  ~StreamingRequest() = default;
};

// Tracks a worker's streaming requests at one backend, and ends one when the SharedBackend finds that its
// client address is keeping another address from the slots.
class SlotReclaimer : Pinned {
 public:
  SlotReclaimer(io::Loop& loop, balance::SharedBackend& shared) : loop_(loop), shared_(shared) {}

  // The request unlinks itself when it stops streaming.
  void add(StreamingRequest& request);

 private:
  void review();

  io::Loop& loop_;
  balance::SharedBackend& shared_;
  List<StreamingRequest, StreamingRequest> requests_;
  Timer review_{Callback::to<&SlotReclaimer::review>(this)};
};

}  // namespace proxyd::backend
