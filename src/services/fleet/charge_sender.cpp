#include "services/fleet/charge_sender.h"

namespace proxyd::fleet {

void ChargeSender::advance() {
  if (!sending_ && outbox_.has_charges()) pacer_.request(outbox_.has_urgent_charges());
}

void ChargeSender::send() {
  const Outbox::Charges charges = outbox_.take_charges();
  const Duration age = std::max(loop_.now() - charges.oldest, Duration::zero());
  if (charges.items.empty() || age > Message::kOldest) return;
  std::vector<Message> messages;
  for (std::span rest(charges.items); !rest.empty();) {
    const auto part = rest.first(std::min(rest.size(), Message::kMostCharges));
    messages.push_back({.age = age, .charges = {part.begin(), part.end()}});
    rest = rest.subspan(part.size());
  }
  sending_ = session_.publish(std::move(messages), [this] { advance(); });
}

}  // namespace proxyd::fleet
