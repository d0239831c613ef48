#pragma once

#include <vector>

#include "frontend/admission.h"

namespace proxyd::frontend {

// Spare file descriptors, which let a worker that has run out still call accept(). Clients in the accept
// queue then get 503 or preempt the heaviest address, rather than hang.
class DescriptorReserve : Pinned {
 public:
  DescriptorReserve(Context& context, Admission& admission);

  // Accepts some of the connections that are queued on `socket`. Returns true if there may be more.
  bool serve_queue(int socket, const std::shared_ptr<const ListenerState>& listener);

 private:
  bool may_admit(const os::IpAddress& peer, const ListenerState& listener);
  void refill();

  Context& context_;
  Admission& admission_;
  std::vector<os::Fd> spares_;
  Timer retry_{Callback::to<&DescriptorReserve::refill>(this)};
};

}  // namespace proxyd::frontend
