#pragma once

#include "process/manager/fleet/lease_watcher.h"

namespace proxyd::manager {

// A name that another daemon is ordering, and that this one's config lacks. That is usual while a new config
// is rolled out, and the challenge may come here all the same. The certificate is never fetched.
class ForeignName final : Pinned, public Participant {
 public:
  ForeignName(FleetLink& link, std::string name) : link_(link), name_(std::move(name)) {}

  void fill(Exchange& exchange) override { watcher_.fill(exchange); }
  void take(const NameView& view) override { watcher_.take(view.lease); }
  void publish() {
    if (watcher_.answer()) link_.publisher().publish({.name = name_, .challenge = watcher_.answer()});
  }

 private:
  FleetLink& link_;
  std::string name_;
  LeaseWatcher watcher_{link_, name_, Callback::to<&ForeignName::publish>(this)};
};

}  // namespace proxyd::manager
