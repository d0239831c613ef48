#pragma once

#include "process/manager/fleet/fleet_link.h"
#include "process/manager/publisher.h"

namespace proxyd::manager {

// Follows one name's lease, whoever holds it. It has the workers answer the holder's challenge, and then
// confirms the holder's round.
class LeaseWatcher : Pinned {
 public:
  // `name` must outlive it. `on_change` is called when the holder or the answer changes, and must publish
  // answer().
  LeaseWatcher(FleetLink& link, Publisher& publisher, const std::string& name, Callback on_change)
      : link_(link), publisher_(publisher), name_(name), on_change_(on_change) {}

  // It has no holder once its time has run out, even if Redis is down.
  const LeaseView& lease() const { return lease_; }
  // It has no value until there has been a challenge.
  const std::optional<certificates::Challenge>& answer() const { return answer_; }

  void fill(Exchange& exchange) const { exchange.seen_round = delivered_round_; }
  void take(const LeaseView& lease);

 private:
  void confirm_when_delivered();
  void on_time_up();

  FleetLink& link_;
  Publisher& publisher_;
  const std::string& name_;
  Callback on_change_;
  LeaseView lease_;
  std::optional<certificates::Challenge> answer_;
  std::string delivered_round_;
  Publisher::Handle delivery_;
  bool is_overdue_ = false;  // Redis has been asked whether the lease was renewed
  Timer timer_{Callback::to<&LeaseWatcher::on_time_up>(this)};
};

}  // namespace proxyd::manager
