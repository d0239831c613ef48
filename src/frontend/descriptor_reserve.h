#pragma once

#include <vector>

#include "frontend/admission.h"

namespace proxyd::frontend {

// Spare descriptors, with which a worker that has run out can still accept. Those in the accept queue then
// get 503 rather than hang, or displace the address that holds most.
class DescriptorReserve : Pinned {
 public:
  DescriptorReserve(Context& context, Admission& admission);

  // Accepts some of those that wait on `socket`. True if there may be more.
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
