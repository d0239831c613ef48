#include "process/manager/fleet/lease_watcher.h"

#include "process/manager/challenge_answer.h"

namespace proxyd::manager {
namespace {

constexpr Duration kExpiryMargin = std::chrono::milliseconds(20);
constexpr Duration kTimeForReply = std::chrono::seconds(1);

}  // namespace

// Neither the renewal of a lease nor its expiry is in the log of changes, so a timer asks.
void LeaseWatcher::take(const LeaseView& lease) {
  const LeaseView before = std::exchange(lease_, lease);
  is_overdue_ = false;
  lease.holder.empty() ? timer_.cancel() : link_.loop().arm(timer_, lease.left + kExpiryMargin);
  if (lease.challenge != before.challenge) {
    const Time now = certificates::time_of(link_.loop().wall_time());
    answer_ = lease.challenge
                  ? answer_to_challenge(name_, lease.challenge->type, lease.challenge->key_authorization, now)
                  : certificates::Challenge();
  }
  if (lease.challenge != before.challenge || lease.holder != before.holder) on_change_();
  if (lease.round != before.round) confirm_when_delivered();
}

void LeaseWatcher::confirm_when_delivered() {
  delivered_round_.clear();
  delivery_.reset();
  if (lease_.round.empty()) return;
  delivery_ = publisher_.when_delivered([this] {
    delivered_round_ = lease_.round;
    link_.request_exchange(name_);
  });
}

// The answer stays, since a holder that has lost Redis goes on with its order.
void LeaseWatcher::on_time_up() {
  if (std::exchange(is_overdue_, true)) {
    lease_.holder.clear();
    return on_change_();
  }
  link_.request_exchange(name_);
  link_.loop().arm(timer_, kTimeForReply);
}

}  // namespace proxyd::manager
