#include "handlers/backend/slot_reclaimer.h"

namespace proxyd::backend {
namespace {

// The waiting request may be in another worker, so the SharedBackend has to be polled.
constexpr Duration kReclaimInterval = std::chrono::milliseconds(100);

}  // namespace

void SlotReclaimer::add(StreamingRequest& request) {
  if (!request.linked()) requests_.push_back(request);
  if (!review_.armed()) loop_.arm(review_, kReclaimInterval);
}

void SlotReclaimer::review() {
  if (requests_.empty()) return;
  loop_.arm(review_, kReclaimInterval);
  const std::optional<balance::ReclaimRequest> claim = shared_.slot_to_reclaim(loop_.now());
  if (!claim) return;
  StreamingRequest* newest = nullptr;  // the newest request has least to lose
  for (StreamingRequest& request : requests_) {
    if (request.is_covered_by(*claim)) newest = &request;
  }
  if (newest != nullptr && shared_.confirm_reclaim(loop_.now())) newest->reclaim_slot();
}

}  // namespace proxyd::backend
